package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	// queryTimeout is longer than the controller-manager waits for a cloud, and shorter than a request may take.
	queryTimeout = 45 * time.Second
	queryPoll    = 100 * time.Millisecond
	// A namespace's questions use up the rate limit of an account that it may share with others.
	queryInterval, queryBurst = time.Second, 20
)

func cloudQueryKind() anyKind {
	type query = *v1beta1.CloudQuery
	return &kind[query]{
		resource: "cloudqueries",
		columns:  []column[query]{textColumn("Account", "The account that is asked.", func(q query) string { return q.Spec.Account })},
		validate: func(q query) field.ErrorList {
			if q.Spec.Account == "" {
				return field.ErrorList{field.Required(specPath.Child("account"), "")}
			}
			return nil
		},
	}
}

// inquiry is a subresource that answers a GET with an R, for which it has a cloud asked.
type inquiry[T, R Object] struct {
	store  *store[T]
	answer func(context.Context, T) (R, error)
}

func newInquiry[T, R Object](s *store[T], answer func(context.Context, T) (R, error)) rest.Storage {
	return inquiry[T, R]{s, answer}
}

func (inquiry[T, R]) New() runtime.Object { return newObject[R]() }

// Destroy does nothing, because the main resource owns the store.
func (inquiry[T, R]) Destroy() {}

func (i inquiry[T, R]) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	r, namespace := i.store.registry, request.NamespaceValue(ctx)
	object, err := Get[T](ctx, r, namespace, name)
	if err != nil {
		return nil, err
	}
	if visible, err := r.visibleTo(ctx)(object); err != nil {
		return nil, err
	} else if !visible {
		return nil, apierrors.NewForbidden(i.store.DefaultQualifiedResource, name, errors.New("it was created in an earlier namespace of this name"))
	}
	if !r.queries.allow(namespace) {
		return nil, apierrors.NewTooManyRequests("the namespace has put too many questions to its clouds", int(queryInterval.Seconds()))
	}
	answer, err := i.answer(ctx, object)
	if err != nil {
		return nil, err
	}
	answer.SetNamespace(namespace)
	answer.SetName(name)
	return answer, nil
}

// ask puts a question to the controller-manager, and waits. It goes through etcd, since the answer may reach another server.
func (r *Registry) ask(ctx context.Context, question v1beta1.CloudQuerySpec) (*v1beta1.CloudQueryStatus, error) {
	queries := r.storage["cloudqueries"].(*store[*v1beta1.CloudQuery])
	// The controller-manager keeps each namespace's questions in a line of their own.
	asker := map[string]string{v1beta1.NamespaceLabel: request.NamespaceValue(ctx)}
	ctx = request.WithNamespace(ctx, metav1.NamespaceNone)
	query := &v1beta1.CloudQuery{ObjectMeta: metav1.ObjectMeta{GenerateName: "query-", Labels: asker}, Spec: question}
	created, err := queries.Create(ctx, query, rest.ValidateAllObjectFunc, &metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	name := created.(Object).GetName()
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = remove(ctx, queries, types.NamespacedName{Name: name}) // what is left is pruned
	}()
	err = wait.PollUntilContextTimeout(ctx, queryPoll, queryTimeout, false, func(context.Context) (done bool, err error) {
		query, err = Get[*v1beta1.CloudQuery](ctx, r, "", name)
		return err == nil && query.Status.AnsweredAt != nil, err
	})
	switch {
	case wait.Interrupted(err):
		return nil, unanswered(fmt.Sprintf("no controller-manager has answered for the CloudAccount %s", question.Account))
	case err != nil:
		return nil, err
	case query.Status.Error != "":
		return nil, unanswered(query.Status.Error)
	}
	return &query.Status, nil
}

// unanswered has a code of its own, since clients take 503 and 504 to be about this server, and try again.
func unanswered(why string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: http.StatusFailedDependency, Message: why}}
}

// pruneQueries deletes those whose server stopped while it waited.
func (r *Registry) pruneQueries(ctx context.Context, now time.Time) error {
	queries, err := List[*v1beta1.CloudQuery](ctx, r, "")
	for _, query := range queries {
		if now.Sub(query.CreationTimestamp.Time) > 2*queryTimeout {
			err = errors.Join(err, remove(ctx, r.storage["cloudqueries"].(rest.GracefulDeleter), types.NamespacedName{Name: query.Name}))
		}
	}
	return err
}

func (r *Registry) consoleLog(ctx context.Context, m *v1beta1.Machine) (*v1beta1.ConsoleLog, error) {
	if m.Status.CreateRequestedAt == nil && m.Status.ProvisionedAt == nil {
		return nil, apierrors.NewBadRequest("the Machine " + m.Name + " has no instance yet; kubectl remuda why says what it waits for")
	}
	answer, err := r.ask(ctx, v1beta1.CloudQuerySpec{Account: m.Spec.Account, Console: &v1beta1.MachineReference{Namespace: m.Namespace, Name: m.Name, UID: m.UID}})
	if err != nil {
		return nil, err
	}
	return &v1beta1.ConsoleLog{Output: answer.Output}, nil
}

func (r *Registry) sizeCatalogue(ctx context.Context, account *v1beta1.CloudAccount) (*v1beta1.SizeCatalogue, error) {
	answer, err := r.ask(ctx, v1beta1.CloudQuerySpec{Account: account.Name, Sizes: true})
	if err != nil {
		return nil, err
	}
	return &v1beta1.SizeCatalogue{Sizes: answer.Sizes}, nil
}

// check has the cloud look at the config that a new Machine would get in each of a pool's zones, and with each of its
// sizes and fallbacks in the first.
func (s *store[T]) check(ctx context.Context, object T) (*v1beta1.PoolCheck, error) {
	pool, _ := s.kind.pool(object)
	class, err := Find[*v1beta1.MachineClass](ctx, s.registry, "", pool.Template.Spec.ClassName)
	if err != nil {
		return nil, err
	}
	offered, _ := resolve.Offered(pool, class)
	check := &v1beta1.PoolCheck{}
	for _, at := range offered.Samples() {
		if at.Fallback == "" || at.Zone == offered.First().Zone {
			check.Results = append(check.Results, v1beta1.CheckResult{Zone: at.Zone, Size: at.Size, Fallback: at.Fallback})
		}
	}
	configs, asked := map[string][]v1beta1.ProviderSpec{}, map[string][]*v1beta1.CheckResult{}
	for i := range check.Results {
		result, m := &check.Results[i], &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName()}}
		m.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(object, groupVersion.WithKind(s.kind.name()))}
		rollout.Place(m, pool, v1beta1.Placement{Zone: result.Zone, Size: result.Size, Fallback: result.Fallback})
		if err := prepareMachine(ctx, s.registry, m); apierrors.IsInvalid(err) {
			result.Error = "a new " + err.Error()
			continue
		} else if err != nil {
			return nil, err
		}
		account := m.Spec.Account
		configs[account], asked[account] = append(configs[account], m.Spec.Provider), append(asked[account], result)
	}
	// One site that does not answer says nothing about the others.
	var group errgroup.Group
	for account, results := range asked {
		group.Go(func() error {
			answer, err := s.registry.ask(ctx, v1beta1.CloudQuerySpec{Account: account, Checks: configs[account]})
			for i, result := range results {
				if err != nil {
					result.Error = err.Error()
				} else if i < len(answer.Results) {
					result.Checked, result.Error = answer.Results[i].Checked, answer.Results[i].Error
				}
			}
			return err
		})
	}
	if err := group.Wait(); err != nil && len(asked) == 1 {
		return nil, err
	}
	return check, nil
}
