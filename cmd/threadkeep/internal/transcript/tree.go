package transcript

import (
	"fmt"
	"slices"
)

// Node is an entry of a conversation that can fork. One with neither a role nor a reason to skip it
// only links others, as a root does.
type Node struct {
	Message

	Parent string
	Skip   Reason
}

// AddTree adds the branch that ends at the current node, or else at the newest leaf.
func (c *Content) AddTree(nodes []Node, current string) error {
	latest, shown := c.Chat.CreatedAt, make([]bool, len(nodes))
	for _, i := range Branch(nodes, current) {
		n := nodes[i]
		// A message without a time gets the one before it, not the day of the import.
		latest = FirstKnown(Moment{n.CreatedAt}, Moment{latest})
		shown[i], n.CreatedAt = true, latest
		if n.Skip != "" {
			c.Skip(n.Skip)
		} else if n.Role != "" {
			if err := c.Add(n.Message); err != nil {
				return fmt.Errorf("conversation %.60q: %w", c.Chat.Title, err)
			}
		}
	}
	for i, n := range nodes {
		if !shown[i] && (n.Role != "" || n.Skip != "") {
			c.Skip(SkipBranch)
		}
	}
	return nil
}

// AddList is AddTree for nodes in the order written, whose ids and links may be missing. A node
// whose parent is unknown follows the one before it, unless it starts the chat anew as the first does.
func (c *Content) AddList(nodes []Node, current string) error {
	known := map[string]bool{}
	for i := range nodes {
		if nodes[i].ID == "" {
			nodes[i].ID = DeriveID(i+1, string(nodes[i].Role), nodes[i].Text)
		}
		known[nodes[i].ID] = true
	}
	for i := 1; i < len(nodes); i++ {
		if parent := nodes[i].Parent; parent == "" || !known[parent] && parent != nodes[0].Parent {
			nodes[i].Parent = nodes[i-1].ID
		}
	}
	return c.AddTree(nodes, current)
}

// Branch returns the indexes from the root down to the leaf. It stops at a parent that is missing, and at a cycle.
func Branch(nodes []Node, leaf string) (path []int) {
	byID, isParent := map[string]int{}, map[string]bool{}
	for i, n := range nodes {
		byID[n.ID], isParent[n.Parent] = i, true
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
		at, found = byID[nodes[at].Parent]
	}
	slices.Reverse(path)
	return path
}

// SpokenNode returns the node of a message, marked to be skipped unless the user or the assistant said it.
func SpokenNode(sender string, message Message, parent string) Node {
	n := Node{Message: message, Parent: parent}
	switch n.Role, _ = ParseRole(sender); n.Role {
	case User, Assistant:
	case Tool:
		n.Skip = SkipTool
	default:
		n.Skip = SkipRole
	}
	return n
}
