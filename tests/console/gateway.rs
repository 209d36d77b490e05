//! The pages on loopback, behind a sign-in and a proxy.

use std::{
    net::Ipv4Addr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::Request,
    http::{HeaderValue, StatusCode, header},
    middleware::map_request,
    response::{Html, Response},
};
use lifecycle_console::{Console, Operator};
use tokio::{net::TcpListener, task::spawn_blocking};

use crate::webdriver::agent;

/// Gives its origin. It is served by the runtime's other thread while a test blocks.
pub async fn serve(router: Router) -> String {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    origin
}

pub struct Gateway {
    /// The address of the pages, through the proxy.
    pub pages: String,
    is_signed_in: Arc<AtomicBool>,
}

impl Gateway {
    pub async fn before(console: &Console) -> Self {
        let is_signed_in = Arc::new(AtomicBool::new(true));
        let session = is_signed_in.clone();
        let sign_in = move |mut request: Request| {
            request.extensions_mut().insert(Operator::new("finance"));
            let refusal = (StatusCode::UNAUTHORIZED, Html("<h1>Sign in</h1>"));
            std::future::ready(if session.load(SeqCst) { Ok(request) } else { Err(refusal) })
        };
        let pages = console.router().layer(map_request(sign_in));
        let application = serve(Router::new().nest_service("/ops", pages)).await;
        let proxy = Router::new().fallback(move |request| forward(application.clone(), request));
        Self { pages: format!("{}/ops", serve(proxy).await), is_signed_in }
    }

    pub fn set_signed_in(&self, is_signed_in: bool) {
        self.is_signed_in.store(is_signed_in, SeqCst);
    }
}

/// It forbids referrers. It also drops `Sec-Fetch-Site`, which a browser sends over plain HTTP only
/// to loopback.
async fn forward(application: String, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    head.uri = format!("{application}{}", head.uri).parse().unwrap();
    head.headers.remove("sec-fetch-site");
    let body = to_bytes(body, usize::MAX).await.unwrap();
    let sent = spawn_blocking(move || {
        let (agent, request) = (agent(), Request::from_parts(head, body.to_vec()));
        let request = agent.configure_request(request).max_redirects(0).build();
        let (mut head, mut body) = agent.run(request).unwrap().into_parts();
        head.headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("no-referrer"));
        Response::from_parts(head, Body::from(body.read_to_vec().unwrap()))
    });
    sent.await.unwrap()
}
