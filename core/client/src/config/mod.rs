//! The table of options, and the profiles. A front end makes its flags and checks from these.

pub(crate) mod credentials;
pub(crate) mod endpoint;
pub(crate) mod hooks;
mod limits;
pub(crate) mod options;
pub(crate) mod secrets;
pub(crate) mod settings;

pub use options::{Dialect, Kind, OPTIONS, Scope, Spec};
pub use settings::{load_profile, prynt_environment};
