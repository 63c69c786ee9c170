version: 2
seed: 2
nodes: 2
faults:
  - {name: drop-frame-6, from: n2, to: n1, match: {type: data, opener: n2, discriminator: bank, conn: 1, seq: 0, attempt: 1}, drop: true}
timeout: 60s
expect: pass
found:
  kind: wrong-data
  node: n2
  output: "(?m)^the balance is +\\S+ +afters? +\\S+ +deposits? of +\\S+\\s*$"
  detail: the balance is 60 after 5 deposits of 10
