package event

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"
)

// formula is the compiled expression of a derived field.
type formula struct {
	name    string
	program *vm.Program
	inputs  []string // field paths, parallel to formulaEnv.Inputs
	// acceptsNil is true if the expression uses ?? or nil. Otherwise a missing input makes the result missing.
	acceptsNil bool
}

type formulaEnv struct {
	Inputs []any `expr:"$inputs"`
}

// CheckDerivedFields compiles the named fields of settings.Derive. An error in an expression is a FieldError.
func CheckDerivedFields(settings Settings, names []string) error {
	_, err := compileFormulas(settings, names)
	return err
}

// ListInputs returns the fields that a derived field's expression reads, or nil if it has a syntax error.
func ListInputs(expression string) []string {
	tree, err := parser.Parse(expression)
	if err != nil {
		return nil
	}
	rewriter := newRewriter(&tree.Node)
	ast.Walk(&tree.Node, rewriter)
	ast.Walk(&tree.Node, visitorFunc(rewriter.assignInputIndex))
	return rewriter.inputs
}

// compileFormulas compiles the derived fields among paths, and those that they
// read. It returns each once, in dependency order.
func compileFormulas(settings Settings, paths []string) ([]*formula, error) {
	functions, err := newFunctions(settings)
	if err != nil {
		return nil, err
	}
	var formulas []*formula
	isFinished := map[string]bool{} // false while the field's inputs are being compiled
	var compileAll func(paths []string) error
	compileAll = func(paths []string) error {
		for _, name := range paths {
			expression, isDerived := settings.Derive[name]
			if !isDerived || isFinished[name] {
				continue
			}
			if _, isStarted := isFinished[name]; isStarted {
				err := fmt.Errorf("%s is computed from itself: give the derived field a new name", name)
				return FieldError{name, err}
			}
			isFinished[name] = false
			compiled, err := compileFormula(name, expression, functions)
			if err != nil {
				return FieldError{name, err}
			}
			if err := compileAll(compiled.inputs); err != nil {
				return err
			}
			isFinished[name] = true
			formulas = append(formulas, compiled)
		}
		return nil
	}
	err = compileAll(paths)
	return formulas, err
}

func compileFormula(name, expression string, functions []expr.Option) (*formula, error) {
	tree, err := parser.Parse(expression)
	if err != nil {
		return nil, fmt.Errorf("not an expression: %s", getFirstLine(err))
	}
	rewriter := newRewriter(&tree.Node)
	if rewriter.err != nil {
		return nil, fmt.Errorf("not a usable expression: %w", rewriter.err)
	}
	options := []expr.Option{
		expr.Env(formulaEnv{}), expr.Patch(rewriter), expr.Patch(visitorFunc(rewriter.assignInputIndex)),
	}
	program, err := expr.Compile(expression, slices.Concat(options, functions)...)
	if err != nil {
		return nil, fmt.Errorf("not a usable expression: %s", getFirstLine(err))
	}
	return &formula{name: name, program: program, inputs: rewriter.inputs, acceptsNil: rewriter.acceptsNil}, nil
}

func getFirstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// derivation evaluates one formula for one decoder.
type derivation struct {
	formula    *formula
	slot       Slot
	inputSlots []Slot
	env        formulaEnv
	machine    vm.VM
}

func newDerivation(formula *formula, layout *Layout) *derivation {
	return &derivation{formula: formula, slot: layout.Slot(formula.name), inputSlots: layout.Slots(formula.inputs)}
}

func (d *derivation) compute(values []Value) Value {
	d.env.Inputs = d.env.Inputs[:0]
	hasLossyInput := false
	for _, slot := range d.inputSlots {
		input := values[slot]
		if input.Kind == Failed || input.Missing() && !d.formula.acceptsNil {
			return input
		}
		if input.Missing() {
			input = Value{}
		}
		hasLossyInput = hasLossyInput || input.Kind == LossyText || input.Kind == Nested
		d.env.Inputs = append(d.env.Inputs, toOperand(input))
	}
	result, err := d.machine.Run(d.formula.program, &d.env)
	if err != nil {
		return d.newFailure(values, explainFailure(err))
	}
	switch result := normalizeInteger(result).(type) {
	case nil:
		return Value{}
	case string:
		if !utf8.ValidString(result) || hasLossyInput && strings.ContainsRune(result, utf8.RuneError) {
			return Value{Kind: LossyText, Text: strings.ToValidUTF8(result, string(utf8.RuneError))}
		}
		return Value{Kind: Text, Text: result}
	case bool:
		return Value{Kind: Bool, Text: strconv.FormatBool(result)}
	case time.Time:
		return Value{Kind: Text, Text: result.Format(time.RFC3339Nano)}
	case int:
		return Value{Kind: Number, Text: strconv.Itoa(result)}
	case float64:
		if math.Abs(result) < MaxUnits {
			return Value{Kind: Number, Text: formatFloat(result)}
		}
	}
	return d.newFailure(values, "the result, "+describeOperand(result)+", is not text, a time or a number below 2^53")
}

// newFailure returns a Failed value whose message names each input and its value.
func (d *derivation) newFailure(values []Value, cause string) Value {
	var message strings.Builder
	message.WriteString("could not be computed")
	separator := " from "
	for i, slot := range d.inputSlots {
		fmt.Fprintf(&message, "%s%s = %.64s", separator, d.formula.inputs[i], values[slot].AppendJSON(nil))
		separator = ", "
	}
	return Value{Kind: Failed, Text: message.String() + ": " + cause}
}

// explainFailure returns the cause of an evaluation error. Most of Expr's own
// messages name Go types, so they are replaced.
func explainFailure(err error) string {
	if cause, ok := errors.AsType[operandError](err); ok {
		return cause.Error()
	}
	if strings.Contains(err.Error(), "out of range") {
		return "an index is out of range"
	}
	return "an operator or a function does not accept its argument"
}
