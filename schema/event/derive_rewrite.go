package event

import (
	"errors"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
)

// The functions that the rewriter inserts. newFunctions defines them.
const (
	asNumber      = "$number"
	asNumbers     = "$numbers"
	asText        = "$text"
	asBool        = "$bool"
	concatenation = "$concatenate"
	indexing      = "$index"
)

var (
	// argumentConversions lists the conversion of each argument of Expr's builtins. The last one repeats.
	argumentConversions = expandGroups(map[string][]string{
		"abs ceil floor round log2 int float bitand bitor bitxor bitnand bitnot bitshl bitshr bitushr": {asNumber},
		"trim trimPrefix trimSuffix upper lower indexOf lastIndexOf hasPrefix hasSuffix":               {asText},
		"toBase64 fromBase64 duration": {asText},
		"max min median":               {asNumbers},
		"split splitAfter":             {asText, asText, asNumber},
		"replace":                      {asText, asText, asText, asNumber},
		"repeat":                       {asText, asNumber},
		"take":                         {"", asNumber},
		"all any none one count filter find findIndex findLast findLastIndex": {"", asBool},
	})
	// replacedBuiltins are those for which newFunctions defines a function named "$" + name.
	replacedBuiltins = strings.Fields("string join date timezone keys values toPairs sum mean")
	textBuiltins     = strings.Fields(
		"string join trim trimPrefix trimSuffix upper lower split splitAfter replace repeat " +
			"toJSON toBase64 fromBase64 type")
)

func expandGroups(groups map[string][]string) map[string][]string {
	byName := map[string][]string{}
	for names, conversions := range groups {
		for name := range strings.FieldsSeq(names) {
			byName[name] = conversions
		}
	}
	return byName
}

type visitorFunc func(*ast.Node)

func (f visitorFunc) Visit(node *ast.Node) { f(node) }

// rewriter adapts an Expr syntax tree to events. It replaces each field
// reference with an element of $inputs, and makes each operator and builtin
// convert its operands, because a field has no static type.
//
// The parser shares a node between two parents in `a < b < c` and `a ?: b`, so every rewrite is idempotent.
type rewriter struct {
	inputs     []string
	acceptsNil bool
	err        error

	localNames    []string // variables and functions, which are not fields
	textVariables []string
	inputPaths    map[ast.Node]string
	textNodes     map[ast.Node]bool // nodes whose result is text even if it looks like a number
}

func newRewriter(root *ast.Node) *rewriter {
	r := &rewriter{
		localNames: []string{"$env", "$inputs"}, inputPaths: map[ast.Node]string{}, textNodes: map[ast.Node]bool{},
	}
	ast.Walk(root, visitorFunc(r.inspect))
	return r
}

// inspect collects what Visit needs to know in advance, and refuses nondeterministic calls.
func (r *rewriter) inspect(node *ast.Node) {
	r.markText(*node)
	switch n := (*node).(type) {
	case *ast.VariableDeclaratorNode:
		r.localNames = append(r.localNames, n.Name)
		if r.textNodes[n.Value] {
			r.textVariables = append(r.textVariables, n.Name)
		}
	case *ast.CallNode:
		r.localNames = append(r.localNames, n.Callee.String())
		if getPropertyName(n.Callee) == "Local" {
			r.err = errors.New(`Local() depends on the host's time zone: use In(timezone("Europe/Paris"))`)
		}
	case *ast.BuiltinNode:
		if n.Name == "now" {
			r.err = errors.New("now() would give another result in a rebuild: use a time field of the event")
		}
	case *ast.NilNode:
		r.acceptsNil = true
	case *ast.BinaryNode:
		r.acceptsNil = r.acceptsNil || n.Operator == "??"
	}
}

// markText records whether node is a text literal or the result of a text operation.
func (r *rewriter) markText(node ast.Node) {
	switch n := node.(type) {
	case *ast.StringNode, *ast.SliceNode:
		r.textNodes[n] = true
	case *ast.IdentifierNode:
		r.textNodes[n] = slices.Contains(r.textVariables, n.Value)
	case *ast.BuiltinNode:
		selectsElement := slices.Contains([]string{"first", "last", "get"}, n.Name) && len(n.Arguments) > 0
		r.textNodes[n] = slices.Contains(textBuiltins, n.Name) || selectsElement && r.textNodes[n.Arguments[0]]
	case *ast.MemberNode:
		r.textNodes[n] = r.textNodes[n.Node]
	case *ast.CallNode:
		r.textNodes[n] = r.textNodes[n] || slices.Contains([]string{"Format", "String"}, getPropertyName(n.Callee))
	case *ast.ConditionalNode:
		r.textNodes[n] = r.textNodes[n.Exp1] || r.textNodes[n.Exp2]
	case *ast.BinaryNode:
		r.textNodes[n] = (n.Operator == "+" || n.Operator == "??") && (r.textNodes[n.Left] || r.textNodes[n.Right])
	}
}

// getPropertyName returns b for a.b or a["b"], and "" for any other node.
func getPropertyName(node ast.Node) string {
	if member, ok := node.(*ast.MemberNode); ok {
		if property, ok := member.Property.(*ast.StringNode); ok {
			return property.Value
		}
	}
	return ""
}

// Visit rewrites a node after its children.
func (r *rewriter) Visit(node *ast.Node) {
	r.markText(*node)
	if replacement := r.rewrite(*node); replacement != nil {
		r.textNodes[replacement] = r.textNodes[*node]
		ast.Patch(node, replacement)
	}
}

// rewrite modifies node's children, or returns a replacement for node.
func (r *rewriter) rewrite(node ast.Node) ast.Node {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		if !slices.Contains(r.localNames, n.Value) && !isInsertedFunction(n.Value) {
			return r.newInput(n.Value)
		}
	case *ast.MemberNode:
		return r.rewriteMember(n)
	case *ast.BinaryNode:
		return r.rewriteBinary(n)
	case *ast.BuiltinNode:
		return rewriteBuiltin(n)
	case *ast.UnaryNode:
		if n.Operator == "-" || n.Operator == "+" {
			convert(asNumber, &n.Node)
		} else {
			convert(asBool, &n.Node)
		}
	case *ast.ConditionalNode:
		convert(asBool, &n.Cond)
	case *ast.SliceNode:
		convert(asNumber, &n.From, &n.To)
	}
	return nil
}

// rewriteMember turns a.b and $env["a b"] into inputs.
func (r *rewriter) rewriteMember(n *ast.MemberNode) ast.Node {
	switch property := n.Property.(type) {
	case *ast.IntegerNode:
		return nil
	case *ast.StringNode:
		if path, isInput := r.inputPaths[n.Node]; isInput && !n.Method {
			return r.newInput(path + "." + property.Value)
		}
		if identifier, ok := n.Node.(*ast.IdentifierNode); ok && identifier.Value == "$env" {
			return r.newInput(property.Value)
		}
		return nil
	default:
		return newCall(indexing, n.Node, n.Property)
	}
}

func (r *rewriter) rewriteBinary(n *ast.BinaryNode) ast.Node {
	hasText := r.textNodes[n.Left] || r.textNodes[n.Right]
	switch n.Operator {
	case "+":
		if hasText {
			return newCall(concatenation, n.Left, n.Right)
		}
		return newCall("$+", n.Left, n.Right)
	case "-", "*", "/", "%", "==", "!=", "in":
		return newCall("$"+n.Operator, n.Left, n.Right)
	case "<", "<=", ">", ">=":
		return newCall("$"+n.Operator, n.Left, n.Right, &ast.BoolNode{Value: hasText})
	case "**", "^", "..":
		convert(asNumber, &n.Left, &n.Right)
	case "&&", "and", "||", "or":
		convert(asBool, &n.Left, &n.Right)
	case "contains", "startsWith", "endsWith", "matches":
		convert(asText, &n.Left, &n.Right)
	}
	return nil
}

func rewriteBuiltin(n *ast.BuiltinNode) ast.Node {
	if n.Name == "sum" && len(n.Arguments) == 2 {
		return newCall("$sum", &ast.BuiltinNode{Name: "map", Arguments: n.Arguments})
	}
	if slices.Contains(replacedBuiltins, n.Name) {
		return newCall("$"+n.Name, n.Arguments...)
	}
	if conversions := argumentConversions[n.Name]; conversions != nil {
		for i := range n.Arguments {
			convert(conversions[min(i, len(conversions)-1)], &n.Arguments[i])
		}
	}
	return nil
}

// convert wraps each operand, other than a literal, in a call to function.
func convert(function string, operands ...*ast.Node) {
	if function == "" {
		return
	}
	for _, operand := range operands {
		switch n := (*operand).(type) {
		case nil, *ast.StringNode, *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode:
		case *ast.PredicateNode:
			convert(function, &n.Node)
		default:
			ast.Patch(operand, newCall(function, n))
		}
	}
}

func newCall(function string, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: function}, Arguments: arguments}
}

// newInput returns an element of $inputs. assignInputIndex sets its index after the tree is rewritten.
func (r *rewriter) newInput(path string) ast.Node {
	node := &ast.MemberNode{Node: &ast.IdentifierNode{Value: "$inputs"}, Property: &ast.IntegerNode{}}
	r.inputPaths[node] = path
	return node
}

func (r *rewriter) assignInputIndex(node *ast.Node) {
	path, isInput := r.inputPaths[*node]
	if !isInput {
		return
	}
	if !slices.Contains(r.inputs, path) {
		r.inputs = append(r.inputs, path)
	}
	(*node).(*ast.MemberNode).Property = &ast.IntegerNode{Value: slices.Index(r.inputs, path)}
}
