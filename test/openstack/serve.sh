#!/bin/bash
# Starts Keystone, Nova, Placement, Glance, Neutron and Cinder on loopback, and returns when they answer.
# run.sh calls it inside the root file system. All state is in /run/stack.
set -euo pipefail
cd /run/stack
export PYTHONPATH=$PWD
keystone=http://127.0.0.1:5000/v3

step() { echo "$SECONDS s: $1"; }
await() {
	local until=$((SECONDS + 300))
	until "$@" &>/dev/null; do
		((SECONDS < until)) || { echo "gave up on: $*" >&2 && return 1; }
		sleep 1
	done
}

step "starting MariaDB and RabbitMQ"
echo '127.0.0.1 localhost' >/etc/hosts
mariadb-install-db --no-defaults --user=root --datadir="$PWD/db" &>mariadb.log
mariadbd --no-defaults --user=root --datadir="$PWD/db" --socket="$PWD/db.sock" --skip-networking --skip-grant-tables &>>mariadb.log &
RABBITMQ_MNESIA_BASE=$PWD/rabbit RABBITMQ_LOG_BASE=$PWD RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS='+sbwt none +sbwtdcpu none +sbwtdio none' \
	/usr/lib/rabbitmq/bin/rabbitmq-server &>rabbitmq.log &
await mariadb --socket=db.sock -e 'select 1'
for name in keystone nova nova_api nova_cell0 placement glance neutron cinder; do
	mariadb --socket=db.sock -e "create database $name character set utf8mb3 collate utf8mb3_general_ci"
done

database() { echo "mysql+pymysql://root@localhost/$1?unix_socket=$PWD/db.sock"; }
login="auth_type = password
auth_url = $keystone
username = admin
password = admin
project_name = admin
user_domain_id = default
project_domain_id = default"
# configure writes the settings that all services share, and then those on standard input.
configure() {
	mkdir -p "/etc/$1"
	cat - >"/etc/$1/$1.conf" <<EOF
[DEFAULT]
transport_url = rabbit://guest:guest@127.0.0.1/
state_path = $PWD
[oslo_concurrency]
lock_path = $PWD
[database]
connection = $(database "$1")
[keystone_authtoken]
$login
interface = public
$(cat)
EOF
}
paste=/opt/packages/usr/share
configure keystone <<EOF
[fernet_tokens]
key_repository = $PWD/keys
[fernet_receipts]
key_repository = $PWD/keys
[identity]
password_hash_rounds = 4
EOF
configure placement <<EOF
[placement_database]
connection = $(database placement)
EOF
configure glance <<EOF
[DEFAULT]
bind_host = 127.0.0.1
workers = 1
enabled_backends = files:file
[glance_store]
default_backend = files
[files]
filesystem_store_datadir = $PWD/images
[paste_deploy]
flavor = keystone
config_file = $paste/glance-common/glance-api-paste.ini
EOF
mkdir drivers-1.dist-info
printf 'Metadata-Version: 2.1\nName: drivers\nVersion: 1\n' >drivers-1.dist-info/METADATA
printf '[neutron.ml2.mechanism_drivers]\nports = ports:Ports\n' >drivers-1.dist-info/entry_points.txt
configure neutron <<EOF
[DEFAULT]
bind_host = 127.0.0.1
api_workers = 1
rpc_workers = 0
api_paste_config = $paste/neutron-common/api-paste.ini
core_plugin = ml2
service_plugins = router,trunk
dhcp_agent_notification = false
notify_nova_on_port_status_changes = false
notify_nova_on_port_data_changes = false
pagination_max_limit = 3
[ml2]
type_drivers = local
tenant_network_types = local
mechanism_drivers = ports
extension_drivers = port_security
[quotas]
quota_port = -1
EOF
configure cinder <<EOF
[DEFAULT]
my_ip = 127.0.0.1
osapi_volume_listen = 127.0.0.1
osapi_volume_workers = 1
api_paste_config = $paste/cinder-common/api-paste.ini
resource_query_filters_file = /opt/packages/etc/cinder/resource_filters.json
enabled_backends = none
glance_api_servers = http://127.0.0.1:9292
quota_volumes = -1
[none]
volume_driver = volumes.Volumes
[nova]
$login
EOF
configure nova <<EOF
[DEFAULT]
my_ip = 127.0.0.1
osapi_compute_listen = 127.0.0.1
osapi_compute_workers = 1
compute_driver = fake.FakeDriver
[wsgi]
api_paste_config = $paste/nova-common/api-paste.ini
[api]
max_limit = 3
[api_database]
connection = $(database nova_api)
[conductor]
workers = 1
[scheduler]
workers = 1
[vnc]
enabled = false
[placement]
$login
[neutron]
$login
[service_user]
send_service_user_token = true
$login
EOF

step "creating the databases"
(
	keystone-manage db_sync
	keystone-manage fernet_setup --keystone-user root --keystone-group root
	keystone-manage bootstrap --bootstrap-password admin --bootstrap-region-id lab --bootstrap-public-url $keystone
	placement-manage db sync
	glance-manage --config-file /etc/glance/glance.conf db_sync
	cinder-manage db sync
) &>databases.log &
others=$!
{
	neutron-db-manage --config-file /etc/neutron/neutron.conf upgrade heads
	nova-manage api_db sync
	nova-manage cell_v2 map_cell0 --database_connection "$(database nova_cell0)"
	nova-manage cell_v2 create_cell
	nova-manage db sync
} &>databases-nova.log
wait $others

step "starting Keystone and Placement"
wsgi() { uwsgi --plugin python3 --http11-socket "127.0.0.1:$2" --module "$1.wsgi.api:application" --threads 8 --add-header 'Connection: close' --disable-logging &>"$1.log" & }
wsgi keystone 5000
wsgi placement 8778
await curl -fsS $keystone
token=$(curl -fsS -o /dev/null -w '%header{x-subject-token}' --json '{"auth": {"scope": {"project": {"name": "admin", "domain": {"id": "default"}}},
  "identity": {"methods": ["password"], "password": {"user": {"name": "admin", "password": "admin", "domain": {"id": "default"}}}}}}' $keystone/auth/tokens)
# create prints the ID of a new object in Keystone.
create() { curl -fsS -H "X-Auth-Token: $token" --json "{\"$1\": {$2}}" "$keystone/$1s" | python3 -c "import json, sys; print(json.load(sys.stdin)['$1']['id'])"; }
for entry in compute=8774/v2.1 placement=8778 image=9292 network=9696 block-storage=8776/v3; do
	service=$(create service "\"type\": \"${entry%=*}\"")
	create endpoint "\"service_id\": \"$service\", \"interface\": \"public\", \"region_id\": \"lab\", \"url\": \"http://127.0.0.1:${entry#*=}\"" >/dev/null
done
# Neutron binds ports, and Cinder detaches volumes, only for a user with this role.
id_of() { mariadb --socket=db.sock keystone -Ne "select $1 from $2 where name = '$3'"; }
curl -fsS -H "X-Auth-Token: $token" -X PUT "$keystone/projects/$(id_of id project admin)/users/$(id_of user_id local_user admin)/roles/$(id_of id role service)"

step "starting Glance, Neutron, Cinder and Nova"
await bash -c "</dev/tcp/127.0.0.1/5672"
start() { python3 -c "import sys; from $2 import main; sys.exit(main())" --config-file "/etc/$1/$1.conf" &>"$2.log" & }
start glance glance.cmd.api
start neutron neutron.cmd.eventlet.server
for program in api scheduler volume; do
	start cinder cinder.cmd.$program
done
for program in api_os_compute conductor scheduler compute; do
	start nova nova.cmd.$program
done
for port in 9292 9696 8776 8774; do
	await curl -sS http://127.0.0.1:$port
done
await sh -c 'mariadb --socket=db.sock -Ne "select id from nova.compute_nodes" | grep -q .'
nova-manage cell_v2 discover_hosts &>>databases-nova.log
step "OpenStack is running"
