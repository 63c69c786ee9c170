package main

import (
	"fmt"
	"slices"
	"strings"
)

// featureRows time what has no peer, on a small input and a large one. Where a
// plainer way exists to do the same, that is the base.
func featureRows() []row {
	rows := slices.Concat(operationRows(), layerRows(), networkRows(), commandRows())
	for i := range rows {
		rows[i].rounds = 3
	}
	return in("Features", rows)
}

func operationRows() []row {
	sends := func(size string, count int, value formula) figure {
		return live("emu", count, stream(size)).gives(value).as("sends")
	}
	op := func(name, size string, count int, value formula) figure {
		return live("emu", count, stream(size, "op: "+name)).gives(value)
	}
	small, large := sends("256", 50000, messageRate), sends("1MiB", 50, bandwidth)
	return []row{
		{work: "RDMA Write, 256 bytes, emu", unit: perSecond, subject: op("write", "256", 50000, messageRate), base: small},
		{work: "RDMA Read, 256 bytes, emu", unit: perSecond, subject: op("read", "256", 50000, messageRate), base: small},
		{work: "RDMA Write, 1 MiB, emu", unit: megabytes, subject: op("write", "1MiB", 50, bandwidth), base: large},
		{work: "RDMA Read, 1 MiB, emu", unit: megabytes, subject: op("read", "1MiB", 50, bandwidth), base: large},
	}
}

// layerRows time what is built on a VI, against a bare one.
func layerRows() []row {
	bare := func(size string, count int) figure {
		return live("emu", count, pingpong(size)).gives(metric("latency_mean_ns").times(1e-3)).as("a bare VI")
	}
	oneWay := field("each_us").times(0.5)
	return []row{
		{work: "`msg`, mean latency, 256 bytes, emu", unit: microseconds, subject: program(5000, "msg -size 256").gives(oneWay), base: bare("256", 5000)},
		{work: "`msg`, mean latency, 1 MiB, emu", unit: microseconds, subject: program(20, "msg -size 1048576").gives(oneWay), base: bare("1MiB", 20)},
	}
}

func networkRows() []row {
	// across puts a line of switches between the two nodes.
	across := func(switches int) string {
		var links []string
		for i := 1; i < switches; i++ {
			links = append(links, fmt.Sprintf("[s%d, s%d]", i, i+1))
		}
		return fmt.Sprintf("switches: [$(seq --format s%%.0f --separator , %d)]\nlinks: [[n1, s1], [n2, s%[1]d], %s]", switches, strings.Join(links, ", "))
	}
	bulk := func(nic string, keys ...string) figure {
		return live(nic, 200, append(keys, stream("256KiB"))...).gives(bandwidth)
	}
	shaped := func(nodes, count int, shape string) figure {
		return simulated(count, fmt.Sprint("nodes: ", nodes), "shape: "+shape, stream("4KiB", "pattern: all-to-all")).fixed().gives(frameRate)
	}
	throughFabric := func(length string) figure {
		return probe{script: "vianet exec n2 -- iperf3 --server >&2 &\nlistening 5201 vianet exec n2 --\nvianet exec n1 -- " + iperf3Client(length) + " n2"}.
			gives(iperf3Bandwidth).after("vianet up >&2", network, iperf3)
	}
	star := bulk("emu").as("one switch")
	return []row{
		{work: "256 KiB bandwidth, 3 switches, emu", unit: megabytes, subject: bulk("emu", across(3)), base: star},
		{work: "256 KiB bandwidth, 30 switches, emu", unit: megabytes, subject: bulk("emu", across(30)), base: star},
		{work: "256 KiB bandwidth, MTU 9,000, emu", unit: megabytes, subject: bulk("emu", "link: {mtu: 9000}"), base: star.as("MTU 1,500")},
		{work: "256 KiB bandwidth, MTU 9,000, veth", unit: megabytes, subject: bulk("veth", "link: {mtu: 9000}"), base: bulk("veth").as("MTU 1,500")},
		{work: "simulated frames, all to all, fat tree of 16", unit: perSecond, subject: shaped(16, 200, "fat-tree"), base: shaped(16, 200, "star").as("a star")},
		{work: "simulated frames, all to all, fat tree of 54", unit: perSecond, subject: shaped(54, 16, "fat-tree"), base: shaped(54, 16, "star").as("a star")},
		{work: "TCP through the fabric, 1 KiB writes", unit: megabytes, subject: throughFabric("1K"), base: tcpBulk("no_offloads", "1K").as("a bridge, offloads off")},
		{work: "TCP through the fabric, 256 KiB writes", unit: megabytes, subject: throughFabric("256K"), base: tcpBulk("no_offloads", "256K").as("a bridge, offloads off")},
	}
}

func commandRows() []row {
	took := func(setup, commands string) figure {
		return timed(commands).gives(field("seconds").times(1e3)).after("{\n" + setup + "\n} >&2")
	}
	const execs = 20
	exec := func(nodes int) figure {
		f := took(fmt.Sprint("vianet up --nodes ", nodes), fmt.Sprintf("for _ in {1..%d}; do vianet exec n%d -- true; done", execs, nodes))
		f.value = f.value.times(1.0 / execs)
		return f
	}
	// record writes a recording of about so many drops.
	record := func(drops int) string {
		return fmt.Sprintf("N=%d\n", 10*drops) + scenario(loss(10), stream("1KiB")) + "vianet run s.yaml --record recording.yaml"
	}
	shrink := func(messages int) figure {
		return took(scenario("faults: [{match: {type: data}, loss: 10%}]",
			fmt.Sprintf("workload: {name: multivisend, threads: 10, messages: %d, reliability: unreliable}", messages/10)),
			"vianet shrink s.yaml -o bug.yaml")
	}
	return []row{
		{work: "`exec`, 2 nodes", unit: milliseconds, subject: exec(2)},
		{work: "`exec`, 250 nodes", unit: milliseconds, subject: exec(250)},
		{work: "`validate` a recording of about 200 faults", unit: milliseconds, subject: took(record(200), "vianet validate recording.yaml")},
		{work: "`validate` a recording of about 20,000 faults", unit: milliseconds, subject: took(record(20000), "vianet validate recording.yaml")},
		{work: "`shrink` about 20 faults", unit: milliseconds, subject: shrink(200)},
		{work: "`shrink` about 5,000 faults", unit: milliseconds, subject: shrink(50000)},
	}
}
