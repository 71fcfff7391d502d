package join

import (
	"strings"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/node/hosts"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// maxCause keeps a condition readable. All of the output is in status.boot.
const maxCause = 400

// WhyNotJoined explains a Machine that has an instance and no Node. A boot that goes well changes
// nothing in the answer, so that it costs no write.
func WhyNotJoined(m *v1beta1.Machine) framework.Blocker {
	switch boot := m.Status.Boot; {
	case boot != nil && boot.Failed:
		return framework.Blocker{Reason: v1beta1.ReasonBootFailed, Message: "failed at " + boot.Step + ": " + cause(boot.Output)}
	case m.Spec.Provider.Capabilities().Preinstalled:
		return framework.Blocker{Reason: v1beta1.ReasonWaitingForNode, Message: "the Node has not registered yet; if the Host has no spec.ssh, run on it what this prints: " + hosts.ShowJoinCommand(m.Spec.InstanceName)}
	default:
		return framework.Blocker{Reason: v1beta1.ReasonWaitingForNode, Message: "the Node has not registered yet; status.boot shows how far the machine has come. " +
			"If that stays absent, the image lacks cloud-init or Ignition, or cannot reach the API server; see kubectl remuda logs"}
	}
}

// cause returns the last two lines of a step's output: a program's complaint, and the script's.
func cause(output string) string {
	lines := strings.FieldsFunc(output, func(r rune) bool { return r == '\n' })
	text := []rune(strings.Join(lines[max(0, len(lines)-2):], "; "))
	switch {
	case len(text) == 0:
		return "it printed nothing"
	case len(text) > maxCause:
		return "..." + string(text[len(text)-maxCause:])
	default:
		return string(text)
	}
}
