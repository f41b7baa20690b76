// what: goroutines grow and move their stacks, are preempted and collected, recover from a panic and name their callers
// build: GOCACHE={dir}/cache GOPATH={dir}/path CGO_ENABLED=0 go build -o {out} {src}
package main

import "runtime"
import "os"

//go:noinline
func descend(depth int, fail bool) int {
	var frame [16]int
	frame[depth%16] = depth
	if depth > 0 {
		return descend(depth-1, fail) + frame[depth%16]
	}
	if fail {
		panic("bottom")
	}
	runtime.GC()
	return 0
}

//go:noinline
func attempt(fail bool) (result int) {
	defer func() {
		if recover() != nil {
			result = -1
		}
	}()
	return descend(2000, fail)
}

//go:noinline
func caller() string {
	pc, _, _, _ := runtime.Caller(1)
	return runtime.FuncForPC(pc).Name()
}

func main() {
	results := make(chan int)
	for i := 0; i < 8; i++ {
		go func(fail bool) { results <- attempt(fail) }(i%2 == 1)
	}
	sum := 0
	for i := 0; i < 8; i++ {
		sum += <-results
	}
	if sum != 4*2001000-4 {
		os.Exit(1)
	}
	os.Stdout.WriteString("sum is right, called by " + caller() + "\n")
}
