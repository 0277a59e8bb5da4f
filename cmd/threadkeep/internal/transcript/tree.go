package transcript

import (
	"fmt"
	"slices"
)

// node is an entry of a conversation that can fork. One with neither a role nor a reason to skip it
// only links others, as a root does.
type node struct {
	Message

	parent string
	skip   Reason
}

// addTree adds the branch that ends at the current node, or else at the newest leaf.
func (c *content) addTree(nodes []node, current string) error {
	latest, shown := c.chat.CreatedAt, make([]bool, len(nodes))
	for _, i := range branch(nodes, current) {
		n := nodes[i]
		// A message without a time gets the one before it, not the day of the import.
		latest = firstKnown(moment{n.CreatedAt}, moment{latest})
		shown[i], n.CreatedAt = true, latest
		if n.skip != "" {
			c.skip(n.skip)
		} else if n.Role != "" {
			if err := c.add(n.Message); err != nil {
				return fmt.Errorf("conversation %.60q: %w", c.chat.Title, err)
			}
		}
	}
	for i, n := range nodes {
		if !shown[i] && (n.Role != "" || n.skip != "") {
			c.skip(SkipBranch)
		}
	}
	return nil
}

// addList is addTree for nodes in the order written, whose ids and links may be missing. A node
// whose parent is unknown follows the one before it, unless it starts the chat anew as the first does.
func (c *content) addList(nodes []node, current string) error {
	known := map[string]bool{}
	for i := range nodes {
		if nodes[i].ID == "" {
			nodes[i].ID = derivedID(i+1, string(nodes[i].Role), nodes[i].Text)
		}
		known[nodes[i].ID] = true
	}
	for i := 1; i < len(nodes); i++ {
		if parent := nodes[i].parent; parent == "" || !known[parent] && parent != nodes[0].parent {
			nodes[i].parent = nodes[i-1].ID
		}
	}
	return c.addTree(nodes, current)
}

// branch returns the indexes from the root down to the leaf. It stops at a parent that is missing, and at a cycle.
func branch(nodes []node, leaf string) (path []int) {
	byID, isParent := map[string]int{}, map[string]bool{}
	for i, n := range nodes {
		byID[n.ID], isParent[n.parent] = i, true
	}
	at, found := byID[leaf]
	if !found {
		// A cycle has no leaves, and then any of its nodes will do.
		found = len(nodes) > 0
		for i, n := range nodes {
			if !isParent[n.ID] && (isParent[nodes[at].ID] || !n.CreatedAt.Before(nodes[at].CreatedAt)) {
				at = i
			}
		}
	}
	for found {
		path = append(path, at)
		delete(byID, nodes[at].ID)
		at, found = byID[nodes[at].parent]
	}
	slices.Reverse(path)
	return path
}

// spokenNode returns the node of a message, marked to be skipped unless the user or the assistant said it.
func spokenNode(sender string, message Message, parent string) node {
	n := node{Message: message, parent: parent}
	switch n.Role, _ = parseRole(sender); n.Role {
	case User, Assistant:
	case toolRole:
		n.skip = SkipTool
	default:
		n.skip = SkipRole
	}
	return n
}
