//! Stores a tokenizer as bytes, as a file, through serde, or for another library. All of these hold
//! only the definition, not the tables or the settings.

use std::fmt;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::de::{self, Deserialize, Deserializer, Visitor};
use serde::{Serialize, Serializer};

use super::core_bpe::CoreBPE;
use crate::definition::Fingerprint;
use crate::engine::registry::{self, Caching};
use crate::error::Result;
use crate::export::{self, ExportOptions};

impl CoreBPE {
    /// The tokenizer's whole definition, versioned and checksummed. The same tokenizer gives the
    /// same bytes in any process, and every later version of corebpe reads them.
    ///
    /// ```
    /// # use corebpe::CoreBPE;
    /// let bpe = CoreBPE::from_name("gpt2")?;
    /// assert_eq!(CoreBPE::from_bytes(&bpe.to_bytes())?, bpe);
    /// # Ok::<(), corebpe::Error>(())
    /// ```
    pub fn to_bytes(&self) -> Vec<u8> {
        self.engine.definition.to_bytes()
    }

    /// Reads what [`Self::to_bytes`] wrote. If this process has already loaded the same tokenizer,
    /// the two share their tables. Otherwise it compiles them in memory, and touches no file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::from_stored(bytes, Caching::Never)
    }

    /// Like [`Self::from_bytes`], but keeps the compiled tables in the user's cache folder, as
    /// [`Self::from_file`] does. Workers that load the same bytes then start in milliseconds, and share
    /// one copy of the tables.
    pub fn from_bytes_cached(bytes: &[u8]) -> Result<Self> {
        Self::from_stored(bytes, Caching::OnDisk)
    }

    fn from_stored(bytes: &[u8], caching: Caching) -> Result<Self> {
        Ok(Self::from_engine(registry::from_stored(bytes, caching)?, caching))
    }

    /// Writes [`Self::to_bytes`] to a file, which [`Self::from_file`] reads. The file is replaced
    /// atomically, so other processes never find it half written or missing.
    ///
    /// The file is in corebpe's own format. So a name such as `tokenizer.json` is refused, and no
    /// file of another kind is replaced. For other libraries, see [`Self::export`].
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        export::stored::save(&self.engine.definition, path.as_ref())
    }

    /// Writes files from which another library gives the same ids. By default that is a model's
    /// folder for tokenizers and transformers, with the roles and the chat template.
    ///
    /// It fails with [`Unsupported`](crate::Error::Unsupported) if the format cannot express this tokenizer
    /// exactly, or if transformers would misread it beside the folder's `config.json`. It fails with
    /// [`Conflict`](crate::Error::Conflict) if the folder has a tokenizer already.
    ///
    /// ```
    /// # use corebpe::CoreBPE;
    /// # let folder = tempfile::tempdir()?;
    /// CoreBPE::from_name("gpt2")?.export(&folder, Default::default())?;
    /// assert_eq!(CoreBPE::from_file(&folder)?.encode_ordinary("hello")?, [31373]);
    /// # Ok::<(), corebpe::Error>(())
    /// ```
    pub fn export(&self, folder: impl AsRef<Path>, options: ExportOptions) -> Result<()> {
        #[cfg(feature = "chat")]
        self.check_chats_for_export()?;
        export::folder::export(&self.engine, folder.as_ref(), options)
    }

    /// A SHA-256 hash of the tokenizer's definition. It changes exactly when the definition does.
    pub fn fingerprint(&self) -> Fingerprint {
        self.engine.fingerprint()
    }

    /// Whether `recorded` is this tokenizer's fingerprint, now or in a release that stored less of its
    /// description. Only shards `for_chats` depend on the chat template.
    #[cfg(feature = "corpus")]
    pub(crate) fn had_fingerprint(&self, recorded: &str, for_chats: bool) -> bool {
        let earlier = self.engine.definition.earlier_fingerprints(for_chats);
        [self.fingerprint()].into_iter().chain(earlier).any(|own| own.to_string() == recorded)
    }
}

/// Writes [`CoreBPE::to_bytes`]: in base64 for text formats, and as bytes for the others.
impl Serialize for CoreBPE {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.serialize_str(&STANDARD.encode(self.to_bytes()))
        } else {
            serializer.serialize_bytes(&self.to_bytes())
        }
    }
}

/// Reads through [`CoreBPE::from_bytes`], so it touches no file.
impl<'de> Deserialize<'de> for CoreBPE {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            deserializer.deserialize_string(StoredForm)
        } else {
            deserializer.deserialize_byte_buf(StoredForm)
        }
    }
}

struct StoredForm;

impl Visitor<'_> for StoredForm {
    type Value = CoreBPE;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a saved corebpe tokenizer, as bytes or in base64")
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<CoreBPE, E> {
        CoreBPE::from_bytes(bytes).map_err(E::custom)
    }

    fn visit_str<E: de::Error>(self, base64: &str) -> Result<CoreBPE, E> {
        let damaged =
            |cause| E::custom(format!("the saved tokenizer's base64 is damaged: {cause}"));
        self.visit_bytes(&STANDARD.decode(base64).map_err(damaged)?)
    }
}
