//! Renders a conversation as a document. HTML and unsafe links in its messages are escaped.

mod code;
mod escape;
mod html;
mod markdown;
mod metadata;

pub use self::escape::escape_controls;
pub use self::html::render_html;
pub use self::markdown::render_markdown;
