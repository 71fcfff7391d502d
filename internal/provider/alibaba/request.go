package alibaba

import (
	"encoding/base64"
	"regexp"
	"strconv"

	ecs "github.com/alibabacloud-go/ecs-20140526/v7/client"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// hyphens may not follow each other in a HostName. The user data sets the real one.
var hyphens = regexp.MustCompile(`-{2,}`)

// runRequest contains all that needs no look-up.
func runRequest(ref cloud.Ref, boot cloud.Boot) (*ecs.RunInstancesRequest, error) {
	spec, system := ref.Config.Alibaba, ref.Config.Alibaba.SystemDisk
	request := &ecs.RunInstancesRequest{
		InstanceName: &ref.Name, HostName: new(hyphens.ReplaceAllString(ref.Name, "-")), InstanceType: &spec.InstanceType, ImageId: optional(spec.ImageID),
		Amount: new(int32(1)), InstanceChargeType: new("PostPaid"), InternetChargeType: new("PayByTraffic"),
		InternetMaxBandwidthIn: optional(spec.Bandwidth.InboundMbps), InternetMaxBandwidthOut: &spec.Bandwidth.OutboundMbps,
		RamRoleName: optional(spec.RAMRole), KeyPairName: optional(spec.KeyPair),
		Tenancy: optional(spec.Tenancy), DedicatedHostId: optional(spec.DedicatedHostID),
		UserData: new(base64.StdEncoding.EncodeToString(boot.UserData)),
		Tag:      tagList[ecs.RunInstancesRequestTag](withIdentity(spec.Tags, ref.Identity)),
		SystemDisk: &ecs.RunInstancesRequestSystemDisk{
			Category: &system.Category, PerformanceLevel: optional(system.PerformanceLevel),
			Encrypted: encrypted(system), KMSKeyId: optional(system.KMSKeyID),
		},
	}
	if size := gibibytes(system); size > 0 {
		request.SystemDisk.Size = new(strconv.Itoa(int(size)))
	}
	for _, disk := range spec.DataDisks {
		request.DataDisk = append(request.DataDisk, &ecs.RunInstancesRequestDataDisk{
			Category: &disk.Category, PerformanceLevel: optional(disk.PerformanceLevel),
			Encrypted: encrypted(disk.AlibabaDisk), KMSKeyId: optional(disk.KMSKeyID),
			Size: optional(gibibytes(disk.AlibabaDisk)), SnapshotId: optional(disk.SnapshotID), DeleteWithInstance: new(!disk.Retain),
		})
	}
	if spec.Market != v1beta1.AlibabaMarketSpot {
		return request, nil
	}
	request.SpotStrategy, request.SpotInterruptionBehavior = new("SpotAsPriceGo"), new("Terminate")
	if spec.Spot.MaxPrice != "" {
		price, err := strconv.ParseFloat(spec.Spot.MaxPrice, 32)
		if err != nil {
			return nil, cloud.Errorf(cloud.InvalidConfig, "spot.maxPrice: %w", err)
		}
		request.SpotStrategy, request.SpotPriceLimit = new("SpotWithPriceLimit"), new(float32(price))
	}
	return request, nil
}

// encrypted says nothing rather than false, which a disk from an encrypted image or snapshot cannot be.
func encrypted(disk v1beta1.AlibabaDisk) *string {
	if disk.Encrypted {
		return new("true")
	}
	return nil
}

func gibibytes(disk v1beta1.AlibabaDisk) int32 {
	if disk.Size == nil {
		return 0
	}
	return int32(min(disk.Size.Value()>>30, 1<<30))
}
