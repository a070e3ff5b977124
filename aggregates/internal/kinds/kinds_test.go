package kinds_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates/internal/engine"
	"github.com/tallyline/tallyline/aggregates/internal/kinds"
	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/schema"
)

// The engine relies on these type assertions when it applies a command.
func TestEachKindsStateHasTheInterfacesThatItsTraitsPromise(t *testing.T) {
	yaml := workload.Config(workload.Identified, workload.EveryKind(100)...)
	config, err := schema.ParseConfig("test.yaml", []byte(yaml))
	require.NoError(t, err)
	testedKinds := map[string]bool{}
	for _, definition := range config.Views {
		view, err := kinds.OpenView(store.New(nil, "test"), &store.Generation{View: definition, Events: config.Events})
		require.NoError(t, err)
		kindWriter, err := view.Kind.NewWriter(view, engine.NewColumns(config.Events.NewLayout()))
		require.NoError(t, err)
		state, traits := kindWriter.NewState(&engine.Scope{View: view}), view.Kind.Describe()
		if traits.HoldsMembers {
			assert.Implements(t, (*engine.CommandState)(nil), state, definition.Name)
		}
		if traits.HoldsMembers && definition.MemberFields() != nil {
			assert.Implements(t, (*engine.MemberState)(nil), state, definition.Name)
		}
		if traits.RanksMembers {
			assert.Implements(t, (*engine.RankedWriter)(nil), kindWriter, definition.Name)
			assert.Implements(t, (*engine.RankedState)(nil), state, definition.Name)
			assert.Implements(t, (*engine.LimitedState)(nil), state, definition.Name)
		}
		testedKinds[traits.Name] = true
	}
	assert.Len(t, testedKinds, len(kinds.All), "workload.EveryKind must have a view of each kind")
}

func TestAnUnknownKindIsANewerFormat(t *testing.T) {
	_, err := kinds.Find("histogram")
	assert.ErrorIs(t, err, store.ErrNewerFormat)
}
