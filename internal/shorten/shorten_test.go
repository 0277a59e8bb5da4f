package shorten_test

import (
	"fmt"

	"github.com/threadkeep/threadkeep/internal/shorten"
)

func Example() {
	for _, n := range []int{4, 6} {
		fmt.Println(shorten.Start("Tromsø", n), shorten.WithEllipsis("Tromsø", n), shorten.Ends("Tromsø", n, "~"))
	}
	// Output:
	// Trom Tro… Tr~sø
	// Tromsø Tromsø Tromsø
}
