package encoder

import (
	"fmt"
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

// This file writes the few messages of onnx.proto that a graph needs. The numbers are those of their fields.

// The values of onnx.proto's enums and versions.
const (
	irVersion, opsetVersion             = 9, 20
	floatTensor, int64Tensor            = 1, 7
	floatValue, integerValue, listValue = 1, 2, 7
	storedExternally                    = 1
)

// message is an encoded protocol buffer.
type message []byte

func (m message) with(field protowire.Number, value message) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

func (m message) texts(field protowire.Number, values ...string) message {
	for _, value := range values {
		m = m.with(field, message(value))
	}
	return m
}

func (m message) numbers(field protowire.Number, values ...int64) message {
	for _, value := range values {
		m = protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value))
	}
	return m
}

func attribute(name string, kind int64) message { return message{}.texts(1, name).numbers(20, kind) }

func integerAttribute(name string, value int64) message {
	return attribute(name, integerValue).numbers(3, value)
}

func integersAttribute(name string, values ...int64) message {
	return attribute(name, listValue).numbers(8, values...)
}

func floatAttribute(name string, value float32) message {
	return protowire.AppendFixed32(protowire.AppendTag(attribute(name, floatValue), 2, protowire.Fixed32Type), math.Float32bits(value))
}

// graphBuilder writes a GraphProto. Each method returns the name of the value that it adds.
type graphBuilder struct {
	stored    map[string]storedTensor
	dataStart int64

	graph  message
	values int
	err    error
}

func (g *graphBuilder) node(operation string, inputs []string, attributes ...message) string {
	g.values++
	output := operation + strconv.Itoa(g.values)
	node := message{}.texts(1, inputs...).texts(2, output).texts(4, operation)
	for _, attribute := range attributes {
		node = node.with(5, attribute)
	}
	g.graph = g.graph.with(1, node)
	return output
}

func (g *graphBuilder) integers(values ...int64) string {
	return g.node("Constant", nil, integersAttribute("value_ints", values...))
}

// weight refers to a tensor in the safetensors file.
func (g *graphBuilder) weight(name string) string {
	stored := g.stored[name]
	if stored.Type != "F32" && g.err == nil {
		g.err = fmt.Errorf("there is no tensor %s of 32-bit floats", name)
	}
	tensor := message{}.numbers(1, stored.Shape...).numbers(2, floatTensor).texts(8, name).numbers(14, storedExternally).
		with(13, message{}.texts(1, "location").texts(2, weightsFile)).
		with(13, message{}.texts(1, "offset").texts(2, strconv.FormatInt(g.dataStart+stored.Offsets[0], 10))).
		with(13, message{}.texts(1, "length").texts(2, strconv.FormatInt(stored.Offsets[1]-stored.Offsets[0], 10)))
	g.graph = g.graph.with(5, tensor)
	return name
}

// model returns the ModelProto of a graph from inputIDs to the output.
func (g *graphBuilder) model(output string) []byte {
	valueInfo := func(name string, element int64) message {
		return message{}.texts(1, name).with(2, message{}.with(1, message{}.numbers(1, element)))
	}
	graph := g.graph.texts(2, "bert").with(11, valueInfo(inputIDs, int64Tensor)).
		with(1, message{}.texts(1, output).texts(2, hiddenStates).texts(4, "Identity")).with(12, valueInfo(hiddenStates, floatTensor))
	return message{}.numbers(1, irVersion).with(7, graph).with(8, message{}.numbers(2, opsetVersion))
}
