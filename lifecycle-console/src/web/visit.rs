//! One request: who sent it, and what it asks.

use std::convert::Infallible;

use axum::{extract::FromRequestParts, http::request::Parts, response::Response};
use lifecycle_core::__console::AnyJobType;

use super::{
    layout::{self, Page, Visitor},
    link::{Field, Fields},
};
use crate::{Console, problem::Problem};

/// The person behind a request. Once your middleware has put one in the request's extensions, the
/// pages offer changes, and record this name as their actor.
///
/// ```
/// use axum::{Router, extract::Request, middleware::map_request};
/// use lifecycle_console::{Console, Operator};
/// # let registry = lifecycle_core::Registry::new();
/// # fn signed_in_user(_: &Request) -> Option<String> { None }
///
/// async fn name_the_operator(mut request: Request) -> Request {
///     if let Some(user) = signed_in_user(&request) {
///         request.extensions_mut().insert(Operator::new(user));
///     }
///     request
/// }
///
/// let pages: Router = Console::new(&registry).router().layer(map_request(name_the_operator));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operator(String);

impl Operator {
    /// An operator whom guards and the history know as `actor`.
    pub fn new(actor: impl Into<String>) -> Self {
        Self(actor.into())
    }

    /// The name that is recorded.
    pub fn actor(&self) -> &str {
        &self.0
    }
}

/// What every handler needs of a request.
#[derive(Clone)]
pub struct Visit {
    pub console: Console,
    pub operator: Option<Operator>,
    pub query: Fields,
}

impl Visit {
    pub fn job_type(&self) -> Result<&AnyJobType, Problem> {
        self.console.job_type(self.query.required_text(Field::Kind)?)
    }

    pub fn answer(&self, page: Result<Page, Problem>) -> Response {
        let actor = self.operator.as_ref().map(Operator::actor);
        let visitor = Visitor { actor, sought: self.query.text(Field::Text) };
        layout::respond(self.console.job_types(), Some(visitor), page.unwrap_or_else(Page::from))
    }
}

impl FromRequestParts<Console> for Visit {
    type Rejection = Infallible;

    async fn from_request_parts(
        request: &mut Parts,
        console: &Console,
    ) -> Result<Self, Infallible> {
        // A sign-in that yields a blank name has named nobody.
        let operator = request.extensions.get::<Operator>().filter(|it| !it.0.trim().is_empty());
        let query = Fields::parse(request.uri.query().unwrap_or_default().as_bytes());
        Ok(Self { console: console.clone(), operator: operator.cloned(), query })
    }
}
