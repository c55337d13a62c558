//! What a client holds: its settings, and its share of the process's connections and stores.

use std::sync::Arc;

use super::tokens::Tokens;
use crate::config::credentials::identity;
use crate::config::settings::Settings;
use crate::governor_store::{GovernorHandle, Store};
use crate::request::Request;
use crate::stored::JournalScope;
use crate::transport::{Route, RouteSpec, RouteUser};
use crate::{Error, Options};

/// A client, for whoever drives its tasks. It starts nothing until the first call.
pub struct Service {
    pub(crate) settings: Arc<Settings>,
    pub(crate) route: Arc<Route>,
    route_user: RouteUser,
    governor: Option<Arc<GovernorHandle>>,
    /// None unless `api_key` is a function.
    pub(crate) tokens: Option<Arc<Tokens>>,
    pub(crate) journal: Option<Arc<JournalScope>>,
}

impl Service {
    /// `host_ca_file` is the host's own setting for extra authorities, such as `curl.cainfo`.
    pub fn new(
        endpoint: &str,
        options: Options,
        host_ca_file: Option<&str>,
    ) -> Result<Arc<Self>, Error> {
        let mut settings = Settings::new(endpoint, options)?;
        let Settings { endpoint, options, profile, headers, .. } = &settings;
        let route = Route::open(RouteSpec::new(endpoint, options, host_ca_file)?)?;
        let governor = Store::chosen(options)?.map(|store| {
            let credentials = identity(&endpoint.url, headers);
            GovernorHandle::new(store, endpoint, options.account.as_deref(), &credentials)
        });
        let journal = JournalScope::chosen(endpoint, profile, options)?.map(Arc::new);
        settings.has_remote_proxy = !route.stays_local();
        settings.limits(&Options::new())?;
        settings.check_privacy(&settings.endpoint.url, &settings.headers)?;

        let settings = Arc::new(settings);
        let tokens = (settings.options.hooks.asks_for_token)
            .then(|| Tokens::new(settings.clone(), governor.clone()));
        let route_user = RouteUser::new(&route);
        Ok(Arc::new(Self { settings, route, route_user, governor, tokens, journal }))
    }

    /// Scheme, host and port: all of the endpoint that is sure to hold no secret.
    pub fn origin(&self) -> &str {
        self.settings.origin()
    }

    /// Closes the connections that no other client is using. Calls that are under way go on, and
    /// later ones are refused.
    pub fn close(&self) {
        self.route_user.close();
        if let Some(journal) = &self.journal {
            journal.close();
        }
    }

    pub(crate) fn check_open(&self) -> Result<(), Error> {
        if self.route_user.is_closed() { Err(Error::input("the client is closed")) } else { Ok(()) }
    }

    /// A request with credentials of its own has a governor of its own.
    pub(crate) fn governor_for(&self, request: &Request) -> Option<Arc<GovernorHandle>> {
        let (governor, settings) = (self.governor.as_ref()?, &self.settings);
        if request.is_customised {
            let own = identity(&request.url, &request.headers);
            if own != identity(&settings.endpoint.url, &settings.headers) {
                return Some(governor.with_credentials(&settings.endpoint, &own));
            }
        }
        Some(governor.clone())
    }

    pub(crate) fn journal_for_operation_id(&self) -> Result<&Arc<JournalScope>, Error> {
        self.journal.as_ref().ok_or_else(|| {
            let [id, journal] =
                ["operation_id", "journal"].map(|name| self.settings.options.dialect.spell(name));
            Error::input(format!("{id} needs a journal; set {journal}"))
        })
    }
}
