// Command hook-controller is an example of a client of Remuda's API. It keeps a lifecycle hook on the Machines of a
// namespace, and records each Machine's last addresses before it lets the deletion continue.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/remuda-io/remuda/pkg/generated/clientset"
)

func main() {
	kubeconfig := flag.String("kubeconfig", os.Getenv("KUBECONFIG"), "the kubeconfig to use outside a cluster")
	namespace := flag.String("namespace", "default", "the namespace of the Machines")
	flag.Parse()

	config, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	c := &controller{remuda: clientset.NewForConfigOrDie(config), kube: kubernetes.NewForConfigOrDie(config), namespace: *namespace}
	if err := c.run(ctx); err != nil {
		log.Print(err)
	}
}
