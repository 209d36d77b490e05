//! The web pages. They are siblings that link to each other by relative addresses, so they work
//! under any prefix. Ids travel in the query, where `/` and `..` mean nothing.

mod chart;
mod diagram;
mod family;
mod find;
mod forms;
mod inbox;
mod layout;
mod link;
mod list;
mod machine;
mod operation;
mod outcome;
mod overview;
mod parts;
mod remedies;
mod submit;
mod timeline;
mod visit;

use axum::{
    Router,
    extract::OriginalUri,
    http::{HeaderName, Uri, header},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use link::{Link, Route};
use tower_http::csrf::CsrfLayer;
pub use visit::Operator;
use visit::Visit;

use crate::{
    Console,
    problem::{Fault, Problem},
};

impl Console {
    /// The pages. Put them under a prefix with [`Router::nest_service`], which unlike `nest` also takes
    /// `/ops/`, or at the root with [`Router::fallback_service`].
    ///
    /// They check no password: whoever reaches them can read them, so put them behind your own
    /// sign-in. They change nothing unless the request carries an [`Operator`], and refuse a `POST`
    /// that a browser sent from another origin.
    pub fn router<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        let same_origin = CsrfLayer::new().with_rejection_response(|_| {
            let problem = Problem::new(
                Fault::Forbidden,
                "the request came from another site, so nothing changed",
            );
            layout::respond(&[], None, layout::Page::from(problem))
        });
        Router::new()
            .route(
                &Route::Overview.path(),
                get(async |it: Visit| it.answer(overview::page(&it).await)),
            )
            .route(
                &Route::Machine.path(),
                get(async |it: Visit| it.answer(machine::page(&it).await)),
            )
            .route(&Route::List.path(), get(async |it: Visit| it.answer(list::page(&it).await)))
            .route(
                &Route::Operation.path(),
                get(async |it: Visit| it.answer(operation::page(&it).await)),
            )
            .route(&Route::Inbox.path(), get(async |it: Visit| it.answer(inbox::page(&it).await)))
            .route(&Route::Find.path(), get(find::answer))
            .route(&Route::Act.path(), post(submit::answer).get(submit::revisit).layer(same_origin))
            .route(
                &Route::Style.path(),
                get(async || asset("text/css; charset=utf-8", include_str!("style.css"))),
            )
            .route(
                &Route::Script.path(),
                get(async || asset("text/javascript; charset=utf-8", include_str!("live.js"))),
            )
            .route("/", get(elsewhere))
            .fallback(elsewhere)
            .with_state(self.impatient())
    }
}

fn asset(
    media_type: &'static str,
    text: &'static str,
) -> ([(HeaderName, &'static str); 2], &'static str) {
    ([(header::CONTENT_TYPE, media_type), (header::CACHE_CONTROL, "private, max-age=300")], text)
}

async fn elsewhere(visit: Visit, within: Uri, OriginalUri(whole): OriginalUri) -> Response {
    if within.path() == "/" {
        // At `/ops`, a browser would resolve `overview` to `/overview`.
        let mount = whole.path().rsplit('/').next().filter(|last| !last.is_empty());
        let folder = mount.map(|mount| format!("./{mount}/")).unwrap_or_default();
        return Redirect::to(&format!("{folder}{}", Link::to(Route::Overview))).into_response();
    }
    let problem = Problem::new(Fault::NotFound, format!("there is no page at {}", whole.path()));
    let depth = within.path().matches('/').count().saturating_sub(1);
    visit.answer(Ok(layout::Page::from(problem).at_depth(depth)))
}
