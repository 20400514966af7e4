//! The container that serves the Agones SDK, in the network of its game's.
//!
//! It needs no image of its own: it has the game's, with this program and its libraries mounted in.

use std::fs::{DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, Mount, MountType, RestartPolicy,
    RestartPolicyNameEnum,
};
use matchyard_agones::sdk::SIDECAR_ARGUMENT;
use matchyard_core::model::USUAL_SDK_PORTS;

use crate::container::{Container, Mark, OWNER_LABEL};
use crate::files::{SDK_SOCKET, ServerDir};

const PROGRAM_FOLDER: &str = "/run/matchyard-program";
const SOCKET_FOLDER: &str = "/run/matchyard-sdk";

/// Takes the place of a server's id in a container's name. No id has a dot.
pub(crate) fn id_beside(server_id: &str) -> String {
    format!("{server_id}.sdk")
}

/// A copy of the program where the engine can see it.
pub(crate) struct SidecarFiles {
    folder: PathBuf,
    command: Vec<String>,
}

impl SidecarFiles {
    /// Each file is replaced whole, so sidecars that run keep the one that they started with.
    pub fn pack(program: &Path, folder: PathBuf) -> io::Result<SidecarFiles> {
        if !cfg!(target_os = "linux") {
            return Err(io::Error::other("the Agones SDK in a container needs a node on Linux"));
        }
        // It lists nothing for a program that is linked statically.
        let listed =
            Command::new("ldd").arg(program).output().map(|it| it.stdout).unwrap_or_default();
        let listed = String::from_utf8_lossy(&listed);
        let libraries = listed.split_whitespace().filter(|it| it.starts_with('/'));
        let files = libraries.map(|it| (Path::new(it), it.rsplit('/').next().unwrap_or_default()));
        let mut command = vec![format!("{PROGRAM_FOLDER}/matchyard")];
        DirBuilder::new().recursive(true).mode(0o755).create(&folder)?;
        for (path, name) in files.chain([(program, "matchyard")]) {
            let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
            io::copy(&mut File::open(path)?, &mut draft)?;
            draft.as_file().set_permissions(Permissions::from_mode(0o755))?;
            draft.persist(folder.join(name))?;
            if name.starts_with("ld-") && command.len() == 1 {
                command.splice(
                    ..0,
                    [
                        format!("{PROGRAM_FOLDER}/{name}"),
                        "--library-path".into(),
                        PROGRAM_FOLDER.into(),
                    ],
                );
            }
        }
        Ok(SidecarFiles { folder, command })
    }

    pub fn describe(&self, game: &Container, mark: &Mark, dir: &ServerDir) -> ContainerCreateBody {
        let mount = |source: &Path, target: &str| Mount {
            typ: Some(MountType::BIND),
            source: Some(source.to_string_lossy().into()),
            target: Some(target.into()),
            read_only: Some(target == PROGRAM_FOLDER),
            ..Mount::default()
        };
        let [grpc, rest, _] = USUAL_SDK_PORTS.map(|port| port.to_string());
        ContainerCreateBody {
            image: game.0.image.clone(),
            entrypoint: Some(self.command.clone()),
            cmd: Some(vec![
                SIDECAR_ARGUMENT.into(),
                grpc,
                rest,
                format!("{SOCKET_FOLDER}/{SDK_SOCKET}"),
            ]),
            // The image's are for its game.
            env: Some(vec!["LD_PRELOAD=".into()]),
            healthcheck: Some(HealthConfig {
                test: Some(vec!["NONE".into()]),
                ..HealthConfig::default()
            }),
            working_dir: Some("/".into()),
            // The node's, who must be able to open the socket.
            user: Some(rustix::process::geteuid().as_raw().to_string()),
            labels: Some([(OWNER_LABEL.into(), mark.0.clone())].into()),
            host_config: Some(HostConfig {
                network_mode: Some(format!("container:{}", game.id())),
                mounts: Some(vec![
                    mount(&self.folder, PROGRAM_FOLDER),
                    mount(&dir.sdk_folder(), SOCKET_FOLDER),
                ]),
                restart_policy: Some(RestartPolicy {
                    name: Some(RestartPolicyNameEnum::ON_FAILURE),
                    maximum_retry_count: None,
                }),
                cap_drop: Some(vec!["ALL".into()]),
                ..HostConfig::default()
            }),
            ..ContainerCreateBody::default()
        }
    }
}
