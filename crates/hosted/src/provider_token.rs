//! Our name for a server at its provider: a GUID, which is all that PlayFab has room for.
//!
//! Its first half is the installation's mark, and its second the random part of the server's id, so
//! a listing alone says which servers are ours. Servers outlive upgrades, so this must not change.

use matchyard_core::model::{ID_ALPHABET, Text};
use sha2::{Digest, Sha256};

use crate::Provider;

const RANDOM_LETTERS: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ProviderToken(pub String);

pub(crate) struct ProviderTokens {
    provider: Provider,
    mark: String,
}

impl ProviderTokens {
    pub fn new(provider: Provider, installation: &str) -> ProviderTokens {
        let mark = hex::encode(&Sha256::digest(installation)[..8]);
        ProviderTokens {
            provider,
            mark: format!("{}-{}-{}-", &mark[..8], &mark[8..12], &mark[12..]),
        }
    }

    /// `None` for an id that is not one of this provider's.
    pub fn of(&self, server_id: &str) -> Option<ProviderToken> {
        let letters = server_id.strip_prefix(self.provider.name())?.strip_prefix('-')?;
        let digit = |letter| ID_ALPHABET.iter().position(|it| *it == letter);
        let bits = letters
            .bytes()
            .try_fold(0, |bits: u64, letter| Some(bits << 5 | digit(letter)? as u64))?;
        let provider_token =
            format!("{}{:04x}-{:012x}", self.mark, bits >> 48, bits & 0xffff_ffff_ffff);
        (letters.len() == RANDOM_LETTERS).then_some(ProviderToken(provider_token))
    }

    /// `None` unless the text is a token of this installation's.
    pub fn server_id(&self, text: &str) -> Option<Text> {
        let text = text.to_ascii_lowercase();
        let bits =
            u64::from_str_radix(&text.strip_prefix(&self.mark)?.replace('-', ""), 16).ok()?;
        let letters = (0..RANDOM_LETTERS)
            .rev()
            .map(|place| char::from(ID_ALPHABET[(bits >> (5 * place)) as usize & 31]));
        let id = format!("{}-{}", self.provider.name(), letters.collect::<String>());
        (self.of(&id)?.0 == text).then(|| id.into())
    }
}

#[test]
fn a_token_is_a_guid_that_only_its_installation_reads_back() {
    let (ours, theirs) = (
        ProviderTokens::new(Provider::PlayFab, "abc"),
        ProviderTokens::new(Provider::PlayFab, "abd"),
    );
    let provider_token = ours.of("playfab-z0000000000y").unwrap().0;
    assert_eq!(provider_token, "ba7816bf-8f01-cfea-0f80-00000000001e");
    assert_eq!(
        ours.server_id(&provider_token.to_uppercase()).as_deref(),
        Some("playfab-z0000000000y")
    );
    assert_eq!(
        (theirs.server_id(&provider_token), ours.server_id(&provider_token[..35])),
        (None, None)
    );
    assert_eq!(
        ["playfab-short", "edgegap-z0000000000y", "playfab-uuuuuuuuuuuu"].map(|id| ours.of(id)),
        [None, None, None]
    );
}
