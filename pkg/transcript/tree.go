package transcript

import "slices"

// branch returns the ids from the root down to the leaf. It stops at a parent
// that is missing, and at a cycle.
func branch(parents map[string]string, leaf string) []string {
	var ids []string
	seen := map[string]bool{}
	for id := leaf; !seen[id]; id = parents[id] {
		if _, known := parents[id]; !known {
			break
		}
		seen[id] = true
		ids = append(ids, id)
	}
	slices.Reverse(ids)
	return ids
}
