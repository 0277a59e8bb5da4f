// Package scratch reuses large slices that live for one call, which spares the garbage collector.
package scratch

import (
	"math/bits"
	"sync"
)

// Pool keeps slices apart by size, so that small calls keep no large slice alive. The zero value is ready.
type Pool[T any] struct {
	// bySize holds, at index i, slices with a capacity of at least 1<<i.
	bySize [bits.UintSize]sync.Pool
}

// Get returns n zero values.
func (p *Pool[T]) Get(n int) []T {
	slice := p.Empty(n)[:n]
	clear(slice)
	return slice
}

// Empty returns an empty slice with room for n values.
func (p *Pool[T]) Empty(n int) []T {
	size := bits.Len(uint(max(n, 1) - 1))
	if kept, ok := p.bySize[size].Get().(*[]T); ok {
		return (*kept)[:0]
	}
	return make([]T, 0, 1<<size)
}

// Put takes back a slice that nothing uses any more.
func (p *Pool[T]) Put(slice []T) {
	if cap(slice) > 0 {
		p.bySize[bits.Len(uint(cap(slice)))-1].Put(&slice)
	}
}
