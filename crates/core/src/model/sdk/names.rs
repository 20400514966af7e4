//! Kubernetes's rules for labels and annotations, which Agones passes on to its users.

use crate::model::text::is_dns_label;

fn is_name(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|c| is_plain(c) || "-_.".contains(c))
}

const NAME_RULE: &str = "up to 63 letters, digits and inner `-`, `_` or `.`";

pub fn check_key(key: &str) -> Result<(), String> {
    let is_key = match key.split_once('/') {
        Some((domain, name)) => {
            domain.len() <= 253 && domain.split('.').all(is_dns_label) && is_name(name)
        }
        None => is_name(key),
    };
    let shown: String = key.chars().take(100).collect();
    is_key.then_some(()).ok_or_else(|| {
        format!("the key {shown:?} must be {NAME_RULE}, perhaps after a domain and `/`")
    })
}

pub fn check_label_value(value: &str) -> Result<(), String> {
    let shown: String = value.chars().take(100).collect();
    (value.is_empty() || is_name(value))
        .then_some(())
        .ok_or_else(|| format!("the label value {shown:?} must be {NAME_RULE}"))
}
