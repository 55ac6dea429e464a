// Two counters side by side, for test_hints.py, which puts the advice where the marks are. Prints their addresses.
package main

import "os"

var counters struct {
	first uint64
	/*PAD*/
	second uint64
	/*PAD*/
}

//go:noinline
func work(rounds int) {
	for ; rounds > 0; rounds-- {
		counters.first++
	}
}

func main() {
	if len(os.Args) > 1 {
		work(200_000_000)
	}
	println(&counters.first, &counters.second)
}
