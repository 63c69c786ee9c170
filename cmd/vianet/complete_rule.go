package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/yamldoc"
)

// ruleFlags complete the keys of a rule whose values are more than one word.
var ruleFlags = map[string]cobra.CompletionFunc{
	"from": offerList(nodeNames), "to": offerList(nodeNames), "between": offerList(nodeNames), "isolate": offerList(nodeNames),
	"crash": offerList(nodeNames), "pause": offerList(nodeNames), "partition": completePartition,
	"link": offer(linkNames), "down": offer(linkNames), "match": completeMatch,
}

// ruleExamples show the units of the keys that take a quantity.
var ruleExamples = map[string][]string{
	"at": {"100ms", "1s"}, "for": {"100ms", "1s"}, "period": {"1s", "10s"}, "count": {"1", "10"},
	"loss": {"1%", "10%"}, "reorder": {"1%", "10%"}, "duplicate": {"1%", "10%"}, "corrupt": {"1%", "10%"},
	"delay": {"1ms", "50ms"}, "jitter": {"100us", "5ms"}, "hold": {"2ms", "50ms"}, "within": {"1ms", "50ms"},
	"gap": {"1", "8"}, "rate": {"10mbit", "1gbit"}, "limit": {"100", "50ms"},
}

// completeRuleKey returns how to complete a flag of "fault add", or nil if it is no key of a rule that takes a value.
func completeRuleKey(name string) cobra.CompletionFunc {
	if examples, ok := ruleExamples[name]; ok {
		return cobra.FixedCompletions(examples, cobra.ShellCompDirectiveNoFileComp)
	}
	return ruleFlags[name]
}

// continueWith completes the last part of a value, which follows one of the separators.
func continueWith(typed, separators string, words []string) (completions []string) {
	start := strings.LastIndexAny(typed, separators) + 1
	for _, word := range words {
		if strings.HasPrefix(word, typed[start:]) {
			completions = append(completions, typed[:start]+word)
		}
	}
	return completions
}

// offerList completes the last name of a list such as "n1,n2" with those that it does not have yet.
func offerList(list lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		const separators = "[], "
		given := strings.FieldsFunc(typed[:strings.LastIndexAny(typed, separators)+1], func(r rune) bool { return strings.ContainsRune(separators, r) })
		names := slices.DeleteFunc(list(cmd, args), func(name string) bool { return slices.Contains(given, name) })
		return continueWith(typed, separators, names), cobra.ShellCompDirectiveNoFileComp
	}
}

func completePartition(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if typed = unquoted(typed); typed == "" || typed == "[" {
		typed = "[["
	}
	words, directive := offerList(nodeNames)(cmd, args, typed)
	return words, directive | cobra.ShellCompDirectiveNoSpace
}

// unquoted drops the quote that opens a value, which some shells pass on.
func unquoted(typed string) string { return strings.TrimLeft(typed, `'"`) }

func linkNames(cmd *cobra.Command, _ []string) (names []string) {
	for _, link := range statusOf(cmd).Links {
		a, b := link.Endpoints[0], link.Endpoints[1]
		names = append(names, a+","+b, b+","+a)
	}
	return names
}

// completeMatch completes the last key or value of a map such as "{proto: tcp, type: syn}".
func completeMatch(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	const directive = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	if typed = unquoted(typed); typed == "" {
		typed = "{"
	}
	given, last := map[string]string{}, ""
	for entry := range strings.SplitSeq(strings.TrimPrefix(typed, "{"), ",") {
		key, value, complete := strings.Cut(entry, ":")
		if last = ""; complete {
			last = strings.TrimSpace(key)
			given[last] = strings.TrimSpace(value)
		}
	}
	if strings.HasSuffix(typed, ":") {
		typed += " "
	}
	var words []string
	switch last {
	case "":
		if strings.Count(typed, "[") > strings.Count(typed, "]") {
			break // in a list of numbers
		}
		for _, key := range yamldoc.Keys[faults.Match]() {
			if _, has := given[key.Name]; !has {
				words = append(words, key.Name+":\t"+key.Help)
			}
		}
	case "proto":
		words = fixed(faults.Protos())(cmd, args)
	case "opener":
		words = nodeNames(cmd, args)
	case "type":
		for _, kind := range faults.Types() {
			if proto, has := given["proto"]; !has || kind.Of(faults.Proto(proto)) {
				words = append(words, fmt.Sprint(kind))
			}
		}
	}
	return continueWith(typed, "{, ", words), directive
}
