//! Asks for pages and sends forms, with no server between.

use axum::{
    Extension, Router,
    body::{Body, to_bytes},
    http::{HeaderMap, Request, StatusCode, header},
};
use lifecycle_console::{Console, Operator};
use tower::ServiceExt;

pub struct Client(pub Router);

#[derive(Debug)]
pub struct Page {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub html: String,
}

pub fn encoded(fields: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
}

pub fn operation(kind: &str, id: &str) -> String {
    format!("operation?{}", encoded(&[("kind", kind), ("id", id)]))
}

impl Client {
    pub fn reader(console: &Console) -> Self {
        Self(Router::new().nest("/ops", console.router()))
    }

    pub fn operator(console: &Console, actor: &str) -> Self {
        Self(Self::reader(console).0.layer(Extension(Operator::new(actor))))
    }

    pub async fn get(&self, link: &str) -> Page {
        self.send(Request::get(format!("/ops/{link}")).body(Body::empty()).unwrap()).await
    }

    pub async fn press(&self, form: &str, button: &str, reason: &str) -> Page {
        let fields = [("do", button), ("reason", reason)];
        self.post(form, &[("sec-fetch-site", "same-origin")], &fields).await
    }

    /// Presses a button, with a reason and these other fields.
    pub async fn fill(&self, form: &str, button: &str, fields: &[(&str, &str)]) -> Page {
        self.post(form, &[], &[&[("do", button), ("reason", "because")], fields].concat()).await
    }

    pub async fn post(
        &self,
        form: &str,
        headers: &[(&str, &str)],
        fields: &[(&str, &str)],
    ) -> Page {
        let request = Request::post(format!("/ops/{form}")).header(header::HOST, "shop.test");
        let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
        self.send(request.body(encoded(fields).into()).unwrap()).await
    }

    pub async fn send(&self, request: Request<Body>) -> Page {
        let (head, body) = self.0.clone().oneshot(request).await.unwrap().into_parts();
        let html = String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap();
        Page { status: head.status, headers: head.headers, html }
    }
}

impl Page {
    /// The value of every attribute of this name that starts with `prefix`.
    pub fn attributes(&self, name: &str, prefix: &str) -> Vec<String> {
        let opening = format!(" {name}=\"");
        let values = self.html.split(&opening).skip(1).map(|it| it.split('"').next().unwrap());
        values.filter(|it| it.starts_with(prefix)).map(|it| it.replace("&amp;", "&")).collect()
    }

    /// Where each form that changes something is sent, from the top of the page.
    pub fn forms(&self) -> Vec<String> {
        self.attributes("action", "act?")
    }

    pub fn form(&self) -> String {
        self.forms().swap_remove(0)
    }

    /// Where the first form with this button is sent.
    #[track_caller]
    pub fn form_with(&self, button: &str) -> String {
        let button = format!("name=\"do\" value=\"{button}\"");
        let place = self.html.split(" action=\"act?").skip(1).position(|it| it.contains(&button));
        self.forms().swap_remove(place.unwrap_or_else(|| panic!("no {button} in {}", self.html)))
    }

    /// What its text areas hold, apart from the empty ones.
    pub fn typed(&self) -> Vec<String> {
        let areas = self.html.split("<textarea").skip(1);
        let texts = areas.map(|it| it.split_once('>').unwrap().1.split_once('<').unwrap().0);
        texts.filter(|it| !it.is_empty()).map(|it| it.replace("&quot;", "\"")).collect()
    }

    /// The ids that it links to.
    pub fn ids(&self) -> Vec<String> {
        let id = |link: String| {
            let mut fields = form_urlencoded::parse(link.as_bytes());
            fields.find(|(name, _)| name == "id").unwrap().1.into_owned()
        };
        self.attributes("href", "operation?").into_iter().map(id).collect()
    }

    #[track_caller]
    pub fn redirect(&self) -> &str {
        assert_eq!(self.status, StatusCode::SEE_OTHER, "{}", self.html);
        self.headers[header::LOCATION].to_str().unwrap()
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        self.fails(StatusCode::OK, words)
    }

    #[track_caller]
    pub fn fails(&self, status: StatusCode, words: &str) -> &Self {
        assert!(
            self.status == status && self.html.contains(words),
            "no {status} with {words:?}: {} {}",
            self.status,
            self.html
        );
        self
    }

    #[track_caller]
    pub fn lacks(&self, words: &str) -> &Self {
        assert!(!self.html.contains(words), "{words:?} is in {}", self.html);
        self
    }
}
