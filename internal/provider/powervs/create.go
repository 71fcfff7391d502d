package powervs

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/IBM-Cloud/power-go-client/power/models"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Create implements lifecycle.Client.
func (w *workspace) Create(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (*server, error) {
	spec := ref.Config.PowerVS
	image, err := w.image(ctx, spec.Image)
	if err != nil {
		return nil, err
	}
	network, err := w.network(ctx, spec)
	if err != nil {
		return nil, err
	}
	cores, memoryGiB := sizeOf(spec)
	request := models.PVMInstanceCreate{
		ServerName: &ref.Name, ImageID: image.ImageID, Networks: []*models.PVMInstanceAddNetwork{{NetworkID: network.NetworkID}},
		SysType: spec.SystemType, ProcType: new(strings.ToLower(string(spec.ProcessorType))),
		Processors: &cores, Memory: new(float64(memoryGiB)),
		KeyPairName: spec.KeyPairName, StorageType: spec.StorageType, PlacementGroup: spec.PlacementGroup,
		UserData: base64.StdEncoding.EncodeToString(boot.UserData), UserTags: plainTags.With(spec.Tags, ref.Identity),
	}
	var created models.PVMInstanceList
	err = restapi.Classify(w.api.JSON(ctx, http.MethodPost, "/pvm-instances", request, &created), capacityRules)
	if err != nil {
		return nil, fmt.Errorf("creating the instance: %w", err)
	}
	if len(created) == 0 || created[0].PvmInstanceID == nil {
		return nil, errors.New("creating the instance: the reply names none")
	}
	w.owners.set(*created[0].PvmInstanceID, ref.Identity, true)
	return &server{Instance: w.instanceOf(*created[0].PvmInstanceID, ref.Name)}, nil
}

func (w *workspace) image(ctx context.Context, wanted string) (*models.ImageReference, error) {
	var reply models.Images
	if err := w.api.JSON(ctx, http.MethodGet, "/images", nil, &reply); err != nil {
		return nil, fmt.Errorf("listing the images: %w", err)
	}
	return restapi.Choose(reply.Images, "provider.powerVS.image", wanted, func(image *models.ImageReference) (string, string) {
		return ptr.Deref(image.ImageID, ""), ptr.Deref(image.Name, "")
	})
}

func (w *workspace) network(ctx context.Context, spec *v1beta1.PowerVSSpec) (*models.NetworkReference, error) {
	var reply models.Networks
	if err := w.api.JSON(ctx, http.MethodGet, "/networks", nil, &reply); err != nil {
		return nil, fmt.Errorf("listing the networks: %w", err)
	}
	// A zone's network takes the place of the template's pattern.
	if spec.Network != "" {
		return restapi.Choose(reply.Networks, "provider.powerVS.network", spec.Network, func(network *models.NetworkReference) (string, string) {
			return ptr.Deref(network.NetworkID, ""), ptr.Deref(network.Name, "")
		})
	}
	pattern, err := regexp.Compile(spec.NetworkPattern)
	if err != nil {
		return nil, cloud.Errorf(cloud.InvalidConfig, "provider.powerVS.networkPattern: %w", err)
	}
	matches := restapi.Where(reply.Networks, func(network *models.NetworkReference) bool { return pattern.MatchString(ptr.Deref(network.Name, "")) })
	return restapi.Only(matches, "provider.powerVS.networkPattern", spec.NetworkPattern)
}
