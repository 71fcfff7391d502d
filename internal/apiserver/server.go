package apiserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	openapinamer "k8s.io/apiserver/pkg/endpoints/openapi"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/kubernetes"
	apiregistration "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1"

	"github.com/remuda-io/remuda/internal/apiserver/etcd"
	"github.com/remuda-io/remuda/internal/apiserver/servingcert"
	"github.com/remuda-io/remuda/internal/version"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/generated/openapi"
	"github.com/remuda-io/remuda/pkg/registry"
	"github.com/remuda-io/remuda/pkg/registry/skew"
)

// How often the server reads what it keeps in the host cluster. It writes only what has changed.
const (
	identityInterval    = 10 * time.Second
	certificateInterval = 10 * time.Second
	rolesInterval       = time.Minute
)

// serve runs the server until ctx ends.
func (o *options) serve(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	storage := &o.recommended.Etcd.StorageConfig
	store, err := etcd.Open(ctx, o.embedded, storage)
	if err != nil {
		return err
	}
	defer store.Close()
	go func() { stop(store.Run(ctx)) }()

	scheme, err := registry.NewScheme()
	if err != nil {
		return err
	}
	codecs := serializer.NewCodecFactory(scheme)
	storage.Codec = registry.NewStorageCodec(scheme)
	storage.EncodeVersioner = v1beta1.SchemeGroupVersion

	config := genericapiserver.NewRecommendedConfig(codecs)
	host, err := o.connectToHost(config)
	if err != nil {
		return err
	}
	// The hold must be in place before a controller can see an empty etcd.
	identity := &identityController{store: store, configMaps: host.CoreV1().ConfigMaps(v1beta1.SystemNamespace)}
	if err := untilDone(ctx, "recording the installation's identity", identity.reconcile); err != nil {
		return err
	}
	go keep(ctx, "checking the installation's identity", identityInterval, identity.reconcile)

	stores := registry.New(registry.Options{
		Scheme:         scheme,
		HostVersion:    (&hostVersion{discovery: host.Discovery()}).get,
		TemplateChecks: []registry.TemplateCheck{registry.CheckProfile, registry.CheckKubeletVersion},
	})
	if err := o.configure(ctx, config, host); err != nil {
		return err
	}
	buildChain := config.BuildHandlerChainFunc
	config.BuildHandlerChainFunc = func(api http.Handler, config *genericapiserver.Config) http.Handler {
		return buildChain(stores.BoundPatches(skew.WithClientRelease(api), config.MaxRequestBodyBytes), config)
	}
	if err := addAdmission(config, host, stores); err != nil {
		return err
	}
	go keep(ctx, "restoring the shipped roles", rolesInterval, func(ctx context.Context) error { return reconcileRoles(ctx, host.RbacV1().ClusterRoles()) })
	server, err := config.Complete().New("remuda-apiserver", genericapiserver.NewEmptyDelegate())
	if err != nil {
		return err
	}
	group := genericapiserver.NewDefaultAPIGroupInfo(v1beta1.GroupName, scheme, metav1.ParameterCodec, codecs)
	group.NegotiatedSerializer = registry.NewSerializer(scheme)
	if group.VersionedResourcesStorageMap[v1beta1.SchemeGroupVersion.Version], err = stores.Open(config.RESTOptionsGetter); err != nil {
		return err
	}
	if err := server.InstallAPIGroup(&group); err != nil {
		return err
	}
	prepared := server.PrepareRun()
	withdrawSharedDocuments(server.OpenAPIV3VersionedService)
	if err := prepared.RunWithContext(ctx); err != nil {
		return err
	}
	if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
		return cause
	}
	return nil
}

// connectToHost applies --kubeconfig ahead of the other options, to lift its client's limit of five
// requests a second: quota and admission call the host on behalf of every request.
func (o *options) connectToHost(config *genericapiserver.RecommendedConfig) (*kubernetes.Clientset, error) {
	if err := o.recommended.CoreAPI.ApplyTo(config); err != nil {
		return nil, fmt.Errorf("connecting to the cluster (outside one, give --kubeconfig): %w", err)
	}
	o.recommended.CoreAPI = nil
	config.ClientConfig.QPS, config.ClientConfig.Burst = 500, 1000
	return kubernetes.NewForConfig(config.ClientConfig)
}

// configure applies the library's options.
func (o *options) configure(ctx context.Context, config *genericapiserver.RecommendedConfig, host kubernetes.Interface) error {
	published, err := registry.NewPublishedScheme()
	if err != nil {
		return err
	}
	namer := openapinamer.NewDefinitionNamer(published)
	config.OpenAPIConfig = genericapiserver.DefaultOpenAPIConfig(openapi.GetOpenAPIDefinitions, namer)
	config.OpenAPIConfig.PostProcessSpec = withoutKubernetesTypes
	config.OpenAPIV3Config = genericapiserver.DefaultOpenAPIV3Config(openapi.GetOpenAPIDefinitions, namer)
	config.OpenAPIConfig.Info.Title, config.OpenAPIConfig.Info.Version = "Remuda", version.String()
	config.OpenAPIV3Config.Info.Title, config.OpenAPIV3Config.Info.Version = "Remuda", version.String()

	if err := untilDone(ctx, "discovering the cluster's APIs", func(context.Context) error { return o.fitToHost(host.Discovery()) }); err != nil {
		return err
	}
	if err := o.issueCertificate(ctx, config, host); err != nil {
		return err
	}
	if err := errors.Join(append(o.run.Validate(), o.recommended.Validate()...)...); err != nil {
		return err
	}
	if err := o.run.ApplyTo(&config.Config); err != nil {
		return err
	}
	o.recommended.ExtraAdmissionInitializers = webhooksWithoutDNS
	if err := o.recommended.ApplyTo(config); err != nil {
		return err
	}
	config.Authorization.Authorizer = controllerShortcut(config.Authorization.Authorizer)
	awaitAggregatorCA(&config.Config)
	return nil
}

// issueCertificate has the server keep its own certificate, unless it was given one.
func (o *options) issueCertificate(ctx context.Context, config *genericapiserver.RecommendedConfig, host kubernetes.Interface) error {
	serving := &o.recommended.SecureServing.ServerCert
	if serving.CertKey.CertFile != "" || serving.CertKey.KeyFile != "" {
		return nil
	}
	aggregator, err := apiregistration.NewForConfig(config.ClientConfig)
	if err != nil {
		return err
	}
	syncer := &servingcert.Rotator{Secrets: host.CoreV1().Secrets(v1beta1.SystemNamespace), APIServices: aggregator.APIServices(), Now: time.Now}
	serving.GeneratedCert = syncer
	if err := untilDone(ctx, "issuing the serving certificate", syncer.Reconcile); err != nil {
		return err
	}
	go keep(ctx, "renewing the serving certificate", certificateInterval, syncer.Reconcile)
	return nil
}
