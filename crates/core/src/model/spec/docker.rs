//! The `docker` block.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Invalid, scalar};

/// The least that the engine accepts.
const MIN_MEMORY_BYTES: f64 = 6.0 * 1024.0 * 1024.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a block with `image`")]
pub struct DockerSpec {
    pub image: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entrypoint: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<Vec<String>>,
    #[serde(
        default,
        deserialize_with = "scalar::optional_decimal",
        skip_serializing_if = "Option::is_none"
    )]
    pub cpus: Option<f64>,
    #[serde(
        default,
        deserialize_with = "scalar::optional_text",
        skip_serializing_if = "Option::is_none"
    )]
    pub memory: Option<String>,
}

impl DockerSpec {
    /// As for Docker, every unit is a power of 1024.
    pub fn memory_bytes(&self) -> Option<i64> {
        let text = self.memory.as_ref()?.trim().to_ascii_lowercase();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit = unit.strip_suffix('b').unwrap_or(unit);
        let power =
            ["", "k", "m", "g", "t"].iter().position(|it| *it == unit.trim_end_matches('i'))?;
        let bytes = number.trim().parse::<f64>().ok()? * 1024_f64.powi(power as i32);
        (MIN_MEMORY_BYTES..1e18).contains(&bytes).then_some(bytes as i64)
    }

    pub(super) fn validate(&self) -> Result<(), Invalid> {
        let is_reference = (1..=1024).contains(&self.image.len())
            && self.image.starts_with(|c: char| c.is_ascii_alphanumeric())
            && !self.image.contains("//")
            && !self.image.contains("..")
            && self.image.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@".contains(c));
        Invalid::unless(
            is_reference,
            "docker.image",
            "must be an image's name, such as registry.example.com/shooter:1.4",
        )?;
        let is_share = self.cpus.is_none_or(|cpus| (0.01..=4096.0).contains(&cpus));
        Invalid::unless(
            is_share,
            "docker.cpus",
            "must be a number of cores from 0.01 up, such as 0.5",
        )?;
        let is_size = self.memory.is_none() || self.memory_bytes().is_some();
        Invalid::unless(
            is_size,
            "docker.memory",
            "must be a size of at least 6m, with its unit, such as 512m or 1.5Gi",
        )
    }
}

#[test]
fn sizes_are_read_as_docker_reads_them() {
    let bytes = |text: &str| {
        DockerSpec { memory: Some(text.into()), ..DockerSpec::default() }.memory_bytes()
    };
    for text in ["512m", "512Mi", " 512 MB ", "0.5GiB", "536870912", "524288k"] {
        assert_eq!(bytes(text), Some(512 << 20), "{text}");
    }
    for text in ["512", "1,5g", "-1g", "g", "1 gallon", "1e9", ""] {
        assert_eq!(bytes(text), None, "{text}");
    }
}
