// Package column holds the in-memory structures of the write path: a dictionary that numbers
// names, a table that numbers pairs of such numbers, and columns of values indexed by either.
// They hold no pointers for each element, so millions of elements cost the collector nothing.
package column

import (
	"runtime"
	"unsafe"
)

const (
	chunkBits   = 12
	chunkLength = 1 << chunkBits
)

// Column is an array that grows in chunks, so a long one is never copied and has little spare capacity.
// The zero value is empty.
type Column[T any] struct {
	chunks   [][]T
	length   int
	capacity int
}

// Len returns the number of elements.
func (c *Column[T]) Len() int { return c.length }

// At returns the element at index. The pointer is valid until the next Extend.
func (c *Column[T]) At(index uint32) *T { return &c.chunks[index>>chunkBits][index%chunkLength] }

// Prefetch loads the elements at those of indexes that the column has, so that the waits for memory overlap.
func (c *Column[T]) Prefetch(indexes []uint32) {
	if c.length < chunkLength {
		return
	}
	var touched byte
	for _, index := range indexes {
		if int(index) < c.length {
			touched += *(*byte)(unsafe.Pointer(c.At(index)))
		}
	}
	runtime.KeepAlive(touched)
}

// Extend appends zero values until the column has at least length elements.
func (c *Column[T]) Extend(length int) {
	if length > c.capacity {
		c.grow(length)
	}
	c.length = max(c.length, length)
}

// grow doubles the first chunk until it is full, which keeps a short column small, and then adds chunks.
func (c *Column[T]) grow(length int) {
	if c.capacity < chunkLength {
		c.capacity = min(chunkLength, max(length, 2*c.capacity))
		first := make([]T, c.capacity)
		if len(c.chunks) > 0 {
			copy(first, c.chunks[0])
		}
		c.chunks = append(c.chunks[:0], first)
	}
	for c.capacity < length {
		c.chunks = append(c.chunks, make([]T, chunkLength))
		c.capacity += chunkLength
	}
}

// Bytes returns the memory of the elements, without what they point to.
func (c *Column[T]) Bytes() int {
	var element T
	return c.capacity * int(unsafe.Sizeof(element))
}
