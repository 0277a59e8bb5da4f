package transcript

import (
	"fmt"
	"slices"
	"time"
)

// Node is an entry of a conversation that can fork. One with neither a role nor a reason to skip it
// only links others, as a root does.
type Node struct {
	Message

	Parent string
	Skip   Reason
}

// AddTree adds every branch, with each message after its parent and alternatives oldest first.
// The current branch ends at the current node, or else at the newest leaf.
func (c *Content) AddTree(nodes []Node, current string) error {
	path := Branch(nodes, current)
	if len(path) == 0 {
		return nil
	}
	w := treeWalk{Content: c, nodes: nodes, children: childrenOf(nodes, path[0]), onBranch: map[int]bool{}}
	for _, i := range path {
		w.onBranch[i] = true
	}
	start := len(c.Messages)
	if err := w.addChildren(noParent, "", c.Chat.CreatedAt); err != nil {
		return fmt.Errorf("conversation %.60q: %w", c.Chat.Title, err)
	}
	for range len(nodes) - w.visited {
		c.Skip(SkipOther) // It hangs from a cycle.
	}
	if added := c.Messages[start:]; !slices.ContainsFunc(added, func(m Message) bool { return m.OffBranch }) {
		for i := range added {
			added[i].Follows = nil
		}
	}
	return nil
}

const noParent = -1

// childrenOf gives the indexes of each node's children. Root counts as having no parent, even in a cycle.
func childrenOf(nodes []Node, root int) map[int][]int {
	byID, children := map[string]int{}, map[int][]int{}
	for i, n := range nodes {
		byID[n.ID] = i
	}
	for i, n := range nodes {
		parent, known := byID[n.Parent]
		if !known || i == root {
			parent = noParent
		}
		children[parent] = append(children[parent], i)
	}
	for _, siblings := range children {
		slices.SortStableFunc(siblings, func(a, b int) int { return nodes[a].CreatedAt.Compare(nodes[b].CreatedAt) })
	}
	return children
}

type treeWalk struct {
	*Content

	nodes    []Node
	children map[int][]int
	onBranch map[int]bool
	visited  int
}

// addChildren is given the id and the time of the nearest message above them.
func (w *treeWalk) addChildren(parent int, follows string, latest time.Time) error {
	for _, i := range w.children[parent] {
		n, before, above := w.nodes[i], len(w.Messages), follows
		w.visited++
		// A message without a time gets the one before it, not the day of the import.
		n.CreatedAt, n.Follows, n.OffBranch = FirstKnown(Moment{n.CreatedAt}, Moment{latest}), &follows, !w.onBranch[i]
		if n.Skip != "" {
			w.Skip(n.Skip)
		} else if n.Role != "" {
			if err := w.Add(n.Message); err != nil {
				return err
			}
		}
		if len(w.Messages) > before {
			above = w.Messages[before].ID
		}
		if err := w.addChildren(i, above, n.CreatedAt); err != nil {
			return err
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

// SpokenNode returns the node of a message, marked to be skipped unless it is the user's, the assistant's or a tool's.
func SpokenNode(sender string, message Message, parent string) Node {
	n := Node{Message: message, Parent: parent}
	switch n.Role, _ = ParseRole(sender); n.Role {
	case User, Assistant:
	case Tool:
		n.Text, n.Parts = "", []Part{Result("", "", Quote(n.Text), false)}
	default:
		n.Skip = SkipRole
	}
	return n
}
