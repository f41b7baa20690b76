//! The bytes of chunks and files, with the encoder and the decoder side by side.

pub(crate) mod chunk;
pub(crate) mod column;
pub(crate) mod decoder;
pub(crate) mod encoder;
pub(crate) mod framing;
pub(crate) mod plain_run;
pub(crate) mod timestamps;
pub(crate) mod value_words;
