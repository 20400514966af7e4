//! A namespace and an API group of its own, in the cluster that `KUBECONFIG` names.

use std::io::Write;
use std::process::{Command, Output, Stdio};

use super::*;

/// Runs `example-server`. `example-game:2` is the same program under another name.
pub const GAME_IMAGE: &str = "example-game:1";

pub struct Kube {
    /// The operator. It is not started yet.
    pub node: Node,
    pub group: String,
    pub namespace: String,
}

fn operator(group: &str) -> Node {
    let mut node = Node::stopped(&["--kubernetes", "--api-group", group]);
    let config = std::env::var_os("KUBECONFIG").expect("KUBECONFIG names a disposable cluster");
    node.env.push(("KUBECONFIG", config));
    node
}

impl Kube {
    pub fn another_operator(&self) -> Node {
        operator(&self.group)
    }

    pub fn new() -> Kube {
        Kube::in_group(&format!("g{:x}.example.com", fastrand::u32(..)))
    }

    /// Tests that run side by side must not share a group, since it admits one operator.
    pub fn in_group(group: &str) -> Kube {
        let kube = Kube::without_crds(group);
        assert!(
            kube.try_kubectl(
                &["apply", "-f", "-"],
                &kube.node.cli(&["crds", "--api-group", group])
            )
            .status
            .success()
        );
        kube.wait_for_crds();
        kube
    }

    pub fn without_crds(group: &str) -> Kube {
        let node = operator(group);
        let kube =
            Kube { node, group: group.into(), namespace: format!("test-{:x}", fastrand::u32(..)) };
        kube.kubectl(&["create", "namespace", &kube.namespace]);
        wait_until("the default account", || {
            kube.try_kubectl(&["get", "serviceaccount", "default"], "").status.success()
        });
        kube
    }

    pub fn wait_for_crds(&self) {
        wait_until("the CRDs", || {
            self.try_kubectl(&["get", &format!("{},{}", self.kind("gs"), self.kind("gsd"))], "")
                .status
                .success()
        });
    }

    pub fn started() -> Kube {
        let mut kube = Kube::new();
        kube.node.start();
        kube
    }

    /// Qualifies our own kinds, of which the cluster has one for each test.
    pub fn kind(&self, kind: &str) -> String {
        match kind {
            "gs" => format!("gameservers.{}", self.group),
            "gsd" => format!("gsdeployments.{}", self.group),
            other => other.into(),
        }
    }

    pub fn try_kubectl(&self, arguments: &[&str], input: &str) -> Output {
        let mut command = Command::new("kubectl");
        command
            .args(["--namespace", &self.namespace])
            .args(arguments.iter().map(|word| self.kind(word)));
        // Its own cache of kinds, which other tests add and remove.
        command.env("KUBECACHEDIR", self.node.path("kubectl-cache"));
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        child.wait_with_output().unwrap()
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        let output = self.try_kubectl(arguments, "");
        assert!(
            output.status.success(),
            "{arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    pub fn apply(&self, manifest: &Value) {
        let namespace = manifest["metadata"]["namespace"].as_str().unwrap_or(&self.namespace);
        let output = self
            .try_kubectl(&["apply", "--namespace", namespace, "-f", "-"], &manifest.to_string());
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    pub fn manifest(&self, kind: &str, name: &str, spec: Value) -> Value {
        json!({ "apiVersion": format!("{}/v1alpha1", self.group), "kind": kind, "metadata": { "name": name }, "spec": spec })
    }

    /// A GSDeployment `game` of the example server, with these fields changed.
    pub fn deployment(&self, changes: Value) -> Value {
        let ports = json!({ "start": self.node.ports.first, "end": self.node.ports.last });
        let spec =
            json!({ "image": GAME_IMAGE, "portRange": ports, "probe": { "periodSeconds": 0.3 } });
        self.manifest("GSDeployment", "game", with(spec, changes))
    }

    pub fn deploy(&self, changes: Value) {
        self.apply(&self.deployment(changes));
    }

    /// Deploys, and waits until this many of its servers are free.
    pub fn deploy_and_wait(&self, changes: Value, free: u32) {
        self.deploy(changes);
        self.wait_for_free(free);
    }

    /// It looks for new kinds twice a minute, and loses a turn when another test's are deleted meanwhile.
    pub fn wait_for_the_garbage_collector(&self) {
        let mut orphan = self.deployment(json!({ "maxReplicas": 0 }));
        orphan["metadata"]["name"] = "orphan".into();
        orphan["metadata"]["ownerReferences"] =
            json!([{ "apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "gone" }]);
        self.apply(&orphan);
        self.kubectl(&["wait", "--for=delete", "--timeout=240s", "gsd", "orphan"]);
    }

    pub fn wait_for_free(&self, free: u32) {
        wait_until("free servers", || {
            self.node.list("fleets").first().is_some_and(|it| it["freeReplicas"] == free)
        });
    }

    /// Returns the first `Some`. Each look starts kubectl, so they are not made in a tight loop.
    #[track_caller]
    pub fn wait_for<T>(
        &self,
        what: &str,
        kind: &str,
        mut look: impl FnMut(Vec<Value>) -> Option<T>,
    ) -> T {
        wait_for(what, || {
            look(self.list(kind)).or_else(|| {
                std::thread::sleep(std::time::Duration::from_millis(300));
                None
            })
        })
    }

    /// The first object of this kind whose status has this text in it.
    #[track_caller]
    pub fn wait_for_status(&self, kind: &str, text: &str) -> Value {
        self.wait_for(text, kind, |all| {
            all.into_iter().find(|it| it["status"].to_string().contains(text))
        })
    }

    pub fn list(&self, kind: &str) -> Vec<Value> {
        serde_json::from_value(serde_json::from_str::<Value>(&self.kubectl(&["get", kind, "-o", "json"])).unwrap()["items"].take()).unwrap()
    }

    /// Waits until the session's pod is protected, and so until its GameServer has it too.
    pub fn wait_for_mirror(&self, session: &Value) {
        let file = format!("{}/session-file", self.group);
        let has_it = |pod: &Value| {
            pod["metadata"]["annotations"][&file].to_string().contains(text(&session["sessionId"]))
        };
        self.wait_for("the session to be mirrored", "pods", |pods| {
            pods.iter().any(has_it).then_some(())
        });
    }
}

impl Drop for Kube {
    fn drop(&mut self) {
        self.node.kill();
        let run = |arguments: &[&str]| {
            String::from_utf8_lossy(&self.try_kubectl(arguments, "").stdout).into_owned()
        };
        if std::thread::panicking() {
            eprintln!(
                "{}",
                run(&["get", &format!("{},{},pods,events", self.kind("gsd"), self.kind("gs"))])
            );
        }
        run(&["delete", "deployments", "--all"]);
        for deployment in run(&["get", "gsd", "-o", "name"]).lines() {
            run(&[
                "patch",
                deployment,
                "--type=merge",
                "-p",
                r#"{"metadata":{"finalizers":null}}"#,
            ]);
        }
        // Waited for, because the next test may be given their ports.
        let pods = format!("/api/v1/namespaces/{}/pods?gracePeriodSeconds=1", self.namespace);
        run(&["delete", "--raw", &pods]);
        run(&["wait", "--for=delete", "pods", "--all", "--timeout=30s"]);
        run(&["delete", "namespace", &self.namespace, "--wait=false"]);
        run(&["delete", "crd", &self.kind("gs"), &self.kind("gsd"), "--wait=false"]);
    }
}
