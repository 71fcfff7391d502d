package apiserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	openapinamer "k8s.io/apiserver/pkg/endpoints/openapi"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
	apiregistration "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1"

	"github.com/remuda-io/remuda/internal/apiserver/admission/restriction"
	"github.com/remuda-io/remuda/internal/apiserver/backup"
	"github.com/remuda-io/remuda/internal/apiserver/servingcert"
	"github.com/remuda-io/remuda/internal/apiserver/store"
	"github.com/remuda-io/remuda/internal/version"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/generated/openapi"
	"github.com/remuda-io/remuda/pkg/registry"
	"github.com/remuda-io/remuda/pkg/registry/skew"
)

// How often the server reads what it keeps in the host cluster. It writes only what has changed.
const (
	identityInterval    = 2 * time.Second
	backupInterval      = 3 * time.Second
	certificateInterval = 10 * time.Second
	rolesInterval       = time.Minute
)

// lastBackupTimeout fits in a pod's grace period.
const lastBackupTimeout = 10 * time.Second

// serve runs the server until ctx ends. With store.ErrRestart it returns at once and cleans nothing up, since requests
// would wait out their timeouts for an etcd that is gone.
func (o *options) serve(ctx context.Context) error {
	scheme, err := registry.NewScheme()
	if err != nil {
		return err
	}
	storage := &o.recommended.Etcd.StorageConfig
	storage.Codec = registry.NewStorageCodec(scheme)
	storage.EncodeVersioner = v1beta1.SchemeGroupVersion
	config := genericapiserver.NewRecommendedConfig(serializer.NewCodecFactory(scheme))
	host, err := o.connectToHost(config)
	if err != nil {
		return err
	}
	etcd, err := o.openStore(ctx, host)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}

	// The member outlives ctx, for the requests in flight and the last backup.
	membership, endMembership := context.WithCancel(context.WithoutCancel(ctx))
	defer endMembership()
	left, served := make(chan error, 1), make(chan error, 1)
	go func() { left <- etcd.Run(membership) }()
	go func() { served <- o.serveFrom(ctx, etcd, scheme, config, host) }()
	select {
	case err = <-left:
	case err = <-served:
		if !errors.Is(err, store.ErrRestart) {
			endMembership()
			<-left
			etcd.Close()
		}
	}
	return err
}

// openStore answers the kubelet's probes meanwhile.
func (o *options) openStore(ctx context.Context, host kubernetes.Interface) (*store.Store, error) {
	serving := o.recommended.SecureServing
	room, err := openWaitingRoom(net.JoinHostPort(serving.BindAddress.String(), strconv.Itoa(serving.BindPort)))
	if err != nil {
		return nil, err
	}
	defer room.close()
	o.embedded.Waiting = room.explain
	return store.Open(ctx, o.embedded, host.CoreV1(), &o.recommended.Etcd.StorageConfig)
}

// serveFrom serves the objects in an etcd, and backs them up once more when it has served the last request.
func (o *options) serveFrom(ctx context.Context, etcd *store.Store, scheme *runtime.Scheme, config *genericapiserver.RecommendedConfig, host kubernetes.Interface) error {
	stores := registry.New(registry.Options{
		Scheme:         scheme,
		HostVersion:    (&hostVersion{discovery: host.Discovery()}).get,
		BootFiles:      bootFilesIn(host),
		TemplateChecks: []registry.TemplateCheck{registry.CheckProfile, registry.CheckKubeletVersion, registry.CheckFirewall},
		Retention:      o.retention,
	})
	if err := o.configure(ctx, config, host); err != nil {
		return err
	}
	backups := &backup.Backups{Objects: store.Objects{Store: etcd, Transformers: config.ResourceTransformers}, Cluster: host.CoreV1(), Registry: stores, Scheme: scheme}
	identity := &identityController{store: etcd, backups: backups, cluster: host.CoreV1()}
	// The hold must be in place before a controller can see an etcd that lacks something.
	if err := untilDone(ctx, "recording the installation's identity", identity.reconcile); err != nil {
		return err
	}
	ended := make(chan error, 3)
	mayEnd := func(err error) error {
		if errors.Is(err, store.ErrRestart) {
			ended <- err
		}
		return err
	}
	go keep(ctx, "checking the installation's identity", identityInterval, func(ctx context.Context) error { return mayEnd(identity.reconcile(ctx)) })
	go keep(ctx, "looking for new APIs in the cluster", hostInterval, func(context.Context) error { return mayEnd(o.stillFits(host.Discovery())) })
	go keep(ctx, "backing up into the cluster", backupInterval, func(context.Context) error { return backups.SaveIfDue(ctx) })
	go func() {
		ended <- o.serveAPI(ctx, scheme, config, host, &restriction.Plugin{Registry: stores, MayBeOnHold: identity.onHold.Load}, backups)
	}()
	if err := <-ended; err != nil {
		return err
	}

	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastBackupTimeout)
	defer cancel()
	if err := untilDone(last, "taking the last backup", func(ctx context.Context) error {
		if err := identity.flush(ctx); err != nil {
			return err
		}
		return backups.Save(ctx)
	}); err != nil {
		klog.ErrorS(err, "The backup in the cluster may lack the latest changes")
	}
	return nil
}

func (o *options) serveAPI(ctx context.Context, scheme *runtime.Scheme, config *genericapiserver.RecommendedConfig, host kubernetes.Interface, tenancy *restriction.Plugin, backups *backup.Backups) error {
	stores, codecs, buildChain := tenancy.Registry, serializer.NewCodecFactory(scheme), config.BuildHandlerChainFunc
	queue := newTurns(backups.Objects.SizeOf)
	config.BuildHandlerChainFunc = func(api http.Handler, config *genericapiserver.Config) http.Handler {
		api = backups.ServeRestores(restriction.RecognizeCollector(api), tenancy.MayRestore)
		return buildChain(stores.BoundRequests(skew.WithClientRelease(api), config.MaxRequestBodyBytes, queue.wait), config)
	}
	if err := addAdmission(config, host, tenancy, backups.Objects.Store); err != nil {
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
	return prepared.RunWithContext(ctx)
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
