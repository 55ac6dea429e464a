// Calls each function once with every i below 12. tests/analysis/test_values_memory.py has the same sums.
package main

import "errors"

type Point struct {
	x int32
	y float32
}

type Request struct {
	path   string
	len    int
	points []Point
}

var names = []string{"/etc/hosts", "", "naïve \"x\"\n"}
var sink float64

//go:noinline
func serve(name string, data []byte, numbers []int, r *Request) string {
	sink += float64(len(name) + len(numbers))
	for i := range data {
		data[i] = '#'
	}
	return r.path
}

//go:noinline
func scale(factor float64, i int, bias float32) (product float64) {
	return factor*float64(i) + float64(bias)
}

//go:noinline
func find(i int) (int, bool, error) {
	if i == 0 {
		return -1, false, errors.New("none")
	}
	return 10 * i, true, nil
}

//go:noinline
func corners(i int) [2]int {
	return [2]int{i, 7}
}

func main() {
	for i := 0; i < 12; i++ {
		name := names[i%3]
		r := Request{name, 100 * (i % 4), []Point{{}, {}, {int32(i % 3), 0.5}}}

		sink += float64(len(serve(name, []byte(name), []int{1, 2, 3}[:i%3], &r)))
		sink += scale(float64(i%2)+0.5, i%3, 0.25)
		find(i % 3)
		corners(i % 2)
	}
}
