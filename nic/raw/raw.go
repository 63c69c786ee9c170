// Package raw is the NIC that sends and receives through a Linux packet socket,
// on a veth or a real Ethernet interface. Receiving reads a mapped ring and
// makes no system call; sending makes one for each batch.
//
// A program in a cluster gets its device from package node. With no cluster, it
// calls Claim.
package raw
