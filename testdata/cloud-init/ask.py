"""Asks cloud-init, unpacked under ./root, what it makes of seeds.

stdin is a JSON list. An item is {"Seed": FOLDER} with a NoCloud disk's files, or
{"UserData": TEXT}. stdout is a list of as many answers. cloud-init only reads
here: it is stopped if it starts a program, opens a socket, or writes outside the
working directory.
"""

import glob
import json
import os
import shutil
import sys
import tempfile
import types

WORK = os.getcwd()
tempfile.tempdir = WORK
sys.path.insert(0, os.path.join(WORK, "root/usr/lib/python3/dist-packages"))
os.environ["DEBUG_PROC_CMDLINE"] = ""

from cloudinit import dmi, handlers, helpers, user_data, util
from cloudinit.distros import ug_util
from cloudinit.handlers import cloud_config, shell_script
from cloudinit.net import network_state
from cloudinit.sources import DataSourceNoCloud

# These would ask the host.
dmi.read_dmi_data = lambda key: None
network_state.get_interfaces_by_mac = dict


def guard(event, args):
    writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event in ("os.mkdir", "os.chmod", "os.chown"):
        if isinstance(args[0], int) or os.path.abspath(args[0]).startswith(WORK):
            return
    elif event not in ("subprocess.Popen", "os.system", "socket.connect", "socket.getaddrinfo"):
        return
    sys.exit(f"cloud-init reached for the host: {event} {args[0]}")


def consume(paths, raw):
    """Runs the part handlers, and returns the merged document and the scripts."""
    config = cloud_config.CloudConfigPartHandler(paths)
    by_type = helpers.ContentHandlers()
    for handler in (config, shell_script.ShellScriptPartHandler(paths)):
        by_type.register(handler)
        handlers.call_begin(handler, None, "always")
    state = {"handlers": by_type, "handlerdir": None, "frequency": "once-per-instance", "handlercount": 0, "data": None, "excluded": []}
    handlers.walk(user_data.UserDataProcessor(paths).process(raw), handlers.walker_callback, state)
    scripts = []
    for path in sorted(glob.glob(paths.get_ipath_cur("scripts") + "/*")):
        with open(path, encoding="utf-8", newline="") as script:
            scripts.append(script.read())
    return config.cloud_buf or {}, scripts


def read_seed(paths, folder):
    shutil.copytree(folder, os.path.join(paths.seed_dir, "nocloud"))
    source = DataSourceNoCloud.DataSourceNoCloud({"datasource": {"NoCloud": {"fs_label": None}}}, None, paths)
    if not source._get_data():
        sys.exit(f"cloud-init finds no seed in {folder}")
    config, scripts = consume(paths, source.userdata_raw)
    distro = types.SimpleNamespace(get_default_user=lambda: {"name": "image-default"})
    users, _ = ug_util.normalize_users_groups({"users": ["default"], **config}, distro)
    addresses = []
    if source.network_config:
        for link in network_state.parse_net_config_data(source.network_config).iter_interfaces():
            for subnet in link["subnets"]:
                addresses.append(f"{link['mac_address']} {subnet['address']}/{subnet['prefix']}")
    return {
        "Config": config,
        "Scripts": scripts,
        "Hostname": util.get_hostname_fqdn(config, source, metadata_only=True)[0],
        "Keys": sorted(set(source.get_public_ssh_keys() + config.get("ssh_authorized_keys", []))),
        "LoginUser": ug_util.extract_default(users)[0],
        "Addresses": addresses,
    }


def answer(question):
    folder = tempfile.mkdtemp()
    paths = helpers.Paths({"cloud_dir": folder, "run_dir": folder})
    if "Seed" in question:
        return read_seed(paths, question["Seed"])
    return {"Config": consume(paths, question["UserData"].encode())[0]}


questions = json.load(sys.stdin)
sys.addaudithook(guard)
sys.stdout.buffer.write(json.dumps([answer(question) for question in questions], ensure_ascii=False).encode())
