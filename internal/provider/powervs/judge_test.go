package powervs

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/IBM-Cloud/power-go-client/power/models"
	"github.com/go-openapi/strfmt"

	"github.com/remuda-io/remuda/internal/provider/internal/judge"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

// generatedModels judges the writes to instances by the validators that IBM generates from its description.
func generatedModels(e cloudtest.Exchange) error {
	var model interface{ Validate(strfmt.Registry) error }
	switch {
	case e.Method == http.MethodPost && strings.HasSuffix(e.URL.Path, "/pvm-instances"):
		model = &models.PVMInstanceCreate{}
	case e.Method == http.MethodPost && strings.HasSuffix(e.URL.Path, "/action"):
		model = &models.PVMInstanceAction{}
	default:
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(e.Request))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(model); err != nil {
		return err
	}
	return model.Validate(strfmt.Default)
}

func TestTheJudge(t *testing.T) {
	judge.WantVerdicts(t, generatedModels, map[string]string{
		`POST /pvm-instances/1/action {"action": "hard-reboot"}`: "",
		`POST /pvm-instances/1/action {"action": "reboot"}`:      "should be one of",
		`POST /pvm-instances {"serverName": "a"}`:                "imageID in body is required",
	})
}
