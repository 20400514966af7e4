//! Pulls an image that is absent, once for all the launches that wait for it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bollard::Docker;
use bollard::auth::DockerCredentials;
use bollard::errors::Error;
use bollard::query_parameters::CreateImageOptions;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use futures_util::StreamExt;
use matchyard_control::backend::BackendError;
use tokio::sync::SetOnce;

use crate::engine::answer_in;

/// Between two reports of progress.
const STALL_PATIENCE: Duration = Duration::from_secs(300);
const DOCKER_HUB: &str = "https://index.docker.io/v1/";

type Pull = Arc<SetOnce<Result<(), BackendError>>>;

#[derive(Default)]
pub(crate) struct Images(Arc<Mutex<HashMap<String, Pull>>>);

impl Images {
    /// A pull goes on if its launches give up, so that a slow one is there for the next.
    pub async fn ensure(&self, engine: &Arc<Docker>, image: String) -> Result<(), BackendError> {
        let start = |image: &String| {
            let (pull, pulls, engine, image) =
                (Pull::default(), self.0.clone(), engine.clone(), image.clone());
            let result = pull.clone();
            tokio::spawn(async move {
                let outcome = pull_if_absent(&engine, &image).await;
                pulls.lock().unwrap_or_else(PoisonError::into_inner).remove(&image);
                result.set(outcome)
            });
            pull
        };
        let pull = self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(image)
            .or_insert_with_key(start)
            .clone();
        pull.wait().await.clone()
    }
}

async fn pull_if_absent(engine: &Docker, image: &str) -> Result<(), BackendError> {
    match engine.inspect_image(image).await {
        Ok(_) => return Ok(()),
        Err(error) if matches!(answer_in(&error), Some((404, _))) => {}
        Err(error) => return Err(failure(image, &error)),
    }
    tracing::info!("pulling {image}");
    let registry = registry_of(image).to_owned();
    let found = tokio::task::spawn_blocking(move || credentials(&registry)).await;
    let credentials = found.map_err(|it| it.to_string()).flatten().map_err(BackendError::Retry)?;
    // Without a tag, the engine would pull every tag.
    let has_tag = image.rsplit('/').next().is_some_and(|name| name.contains([':', '@']));
    let (from_image, tag) = (Some(image.into()), (!has_tag).then(|| "latest".into()));
    let mut progress = engine.create_image(
        Some(CreateImageOptions { from_image, tag, ..Default::default() }),
        None,
        credentials,
    );
    loop {
        match tokio::time::timeout(STALL_PATIENCE, progress.next()).await {
            Ok(None) => return Ok(()),
            Ok(Some(step)) => _ = step.map_err(|error| failure(image, &error))?,
            Err(_) => return Err(BackendError::Retry(format!("the pull of {image} has stalled"))),
        }
    }
}

fn failure(image: &str, error: &Error) -> BackendError {
    let (code, cause) = match (error, answer_in(error)) {
        (_, Some((code, message))) => (code, message.to_owned()),
        (Error::DockerStreamError { error }, _) => (500, error.clone()),
        _ => return BackendError::Retry(format!("the Docker engine does not answer: {error}")),
    };
    let is_denied =
        ["unauthorized", "denied", "auth credentials"].iter().any(|it| cause.contains(it));
    let hint =
        if is_denied { "; if it is private, run `docker login` as the node's user" } else { "" };
    let why = format!("could not pull {image}: {cause}{hint}");
    if is_denied || (400..500).contains(&code) {
        BackendError::Permanent(why)
    } else {
        BackendError::Retry(why)
    }
}

fn registry_of(image: &str) -> &str {
    let host = image.split_once('/').map(|(first, _)| first);
    let host = host.filter(|it| it.contains(['.', ':']) || *it == "localhost");
    host.filter(|it| !matches!(*it, "docker.io" | "index.docker.io")).unwrap_or(DOCKER_HUB)
}

/// What `docker login` has saved, in its file or through a helper.
fn credentials(registry: &str) -> Result<Option<DockerCredentials>, String> {
    use CredentialRetrievalError::{
        ConfigNotFound, ConfigReadError, HelperCommunicationError, HelperFailure,
        NoCredentialConfigured,
    };
    let known = DockerCredentials { serveraddress: Some(registry.into()), ..Default::default() };
    match docker_credential::get_credential(registry) {
        Ok(DockerCredential::IdentityToken(token)) => {
            Ok(Some(DockerCredentials { identitytoken: Some(token), ..known }))
        }
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(Some(DockerCredentials { username: Some(user), password: Some(password), ..known }))
        }
        // A helper fails for a registry that it knows nothing of, and the image may be public.
        Err(
            NoCredentialConfigured
            | ConfigNotFound
            | ConfigReadError
            | HelperFailure { .. }
            | HelperCommunicationError,
        ) => Ok(None),
        Err(_) => Err(format!(
            "Docker's saved credentials for {registry} cannot be read; run `docker login` again"
        )),
    }
}

#[test]
fn the_registry_is_the_first_part_only_if_that_is_a_host() {
    for image in ["game", "game:1.4", "studio/game", "docker.io/studio/game"] {
        assert_eq!(registry_of(image), DOCKER_HUB);
    }
    assert_eq!(
        ["ghcr.io/a/b:1", "localhost/a", "host:5000/a"].map(registry_of),
        ["ghcr.io", "localhost", "host:5000"]
    );
}
