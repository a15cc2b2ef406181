//! Exists only to open stored data: it reads a model's files as [an earlier release](super::release)
//! did, to find the tokenizer of that release's shards.

use super::folder::ModelFiles;
use super::load_request::{Contents, read_model};
use super::release::Release;
use crate::definition::{DEFAULT_TEMPLATE, TOOL_TEMPLATE};

impl ModelFiles {
    /// What an earlier release made of each set of these files that it may have read.
    pub(crate) fn read_as_earlier(&self) -> impl Iterator<Item = Contents> + use<> {
        let mut of_folder =
            Self { conversion: None, model_config: None, processor_template: None, ..self.clone() };
        (of_folder.is_named, of_folder.generation_config) = (false, None);
        // From the Hub, 0.2.0 took only two templates.
        let mut of_hub = of_folder.clone();
        of_hub.chat_templates.retain(|name, _| name == DEFAULT_TEMPLATE || name == TOOL_TEMPLATE);
        let alone = [Some(&self.tokenizer), self.conversion.as_ref()].into_iter().flatten();
        let mut all = vec![of_folder, of_hub];
        all.extend(alone.cloned().map(Self::alone));
        all.dedup();
        all.into_iter().flat_map(|files| read_model(&files, Release::Earlier, &Default::default()))
    }
}
