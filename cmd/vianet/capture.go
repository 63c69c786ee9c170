package main

import "github.com/spf13/cobra"

func captureCommand() *cobra.Command { return &cobra.Command{Use: "capture", Hidden: true} }
