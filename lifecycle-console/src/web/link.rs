//! Addresses of pages, and the names in their queries and forms.

use std::{
    fmt::{self, Display},
    str::FromStr,
};

use maud::Render;

use crate::problem::Problem;

/// Gives each variant one name on the wire, for printing and parsing.
macro_rules! named {
    (pub enum $type:ident { $($variant:ident $name:literal),+ $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $type { $($variant),+ }

        impl $type {
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),+ }
            }
        }

        impl FromStr for $type {
            type Err = String;

            fn from_str(name: &str) -> Result<Self, String> {
                match name {
                    $($name => Ok(Self::$variant),)+
                    _ => Err(format!("{name:?} is none of {}", [$($name),+].join(", "))),
                }
            }
        }

        impl Render for $type {
            fn render_to(&self, html: &mut String) {
                self.name().render_to(html);
            }
        }
    };
}

named! {
    pub enum Route {
        Overview "overview", Machine "machine", List "list", Operation "operation", Inbox "inbox",
        Find "find", Act "act", Style "style.css", Script "live.js",
    }
}

named! {
    pub enum Field {
        Kind "kind", Id "id", Text "q", After "after", UpTo "upto", Recorded "recorded",
        State "state", Needs "needs", Reference "reference", Parent "parent", ParentKind "parent-kind",
        Since "since", Until "until", Why "why",
        Created "created", Entries "entries", Pause "pause", Digest "digest", Question "question",
        Button "do", Reason "reason", To "to", Value "value", Effect "effect", Message "message",
        Form "form", Back "back", Of "of", Repeat "repeat",
    }
}

named! {
    pub enum Button {
        Approve "approve", Refuse "refuse", Cancel "cancel", CancelNow "cancel-now", Retry "retry",
        Rerun "rerun", RunNow "run-now", CloseJoin "close-join", Redate "redate", Amend "amend",
        Dismiss "dismiss", Probe "probe", Happened "happened", DidNotHappen "did-not-happen",
        Declined "declined", Corrected "corrected",
        Undone "undone", Reconcile "reconcile", PutBack "put-back", Discard "discard",
    }
}

impl Route {
    pub fn path(self) -> String {
        format!("/{}", self.name())
    }
}

/// The fields of a query or a form. An empty one counts as absent, since a form sends them all.
#[derive(Clone, Debug, Default)]
pub struct Fields(Vec<(Field, String)>);

impl Fields {
    pub fn parse(encoded: &[u8]) -> Self {
        let pairs = form_urlencoded::parse(encoded).filter(|(_, value)| !value.is_empty());
        Self(pairs.filter_map(|(name, value)| Some((name.parse().ok()?, value.into()))).collect())
    }

    /// The same, less those that hold only spaces.
    pub fn without_blanks(&self) -> Self {
        Self(self.0.iter().filter(|(_, value)| !value.trim().is_empty()).cloned().collect())
    }

    pub fn text(&self, field: Field) -> Option<&str> {
        self.0.iter().find(|(it, _)| *it == field).map(|(_, value)| value.as_str())
    }

    pub fn required_text(&self, field: Field) -> Result<&str, Problem> {
        self.text(field)
            .ok_or_else(|| Problem::bad_input(format!("the request has no {:?}", field.name())))
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, field: Field) -> Result<Option<T>, Problem> {
        self.text(field).map(|_| self.required(field)).transpose()
    }

    pub fn required<T: FromStr<Err: Display>>(&self, field: Field) -> Result<T, Problem> {
        let parsed = self.required_text(field)?.parse();
        parsed.map_err(|error| Problem::bad_input(format!("bad {:?}: {error}", field.name())))
    }
}

/// The relative address of a page.
#[derive(Clone, Debug)]
pub struct Link {
    route: Route,
    fields: Fields,
}

impl Link {
    pub fn to(route: Route) -> Self {
        Self::keeping(route, &Fields::default())
    }

    pub fn keeping(route: Route, fields: &Fields) -> Self {
        Self { route, fields: fields.clone() }
    }

    pub fn list(kind: &str) -> Self {
        Self::to(Route::List).with(Field::Kind, kind)
    }

    pub fn machine(kind: &str) -> Self {
        Self::to(Route::Machine).with(Field::Kind, kind)
    }

    pub fn operation(kind: &str, id: &str) -> Self {
        Self::to(Route::Operation).with(Field::Kind, kind).with(Field::Id, id)
    }

    pub fn with(self, field: Field, value: impl Display) -> Self {
        self.with_any(field, Some(value))
    }

    pub fn without(self, field: Field) -> Self {
        self.with_any(field, None::<&str>)
    }

    pub fn with_any(mut self, field: Field, value: Option<impl Display>) -> Self {
        self.fields.0.retain(|(it, _)| *it != field);
        self.fields.0.extend(value.map(|value| (field, value.to_string())));
        self
    }
}

impl Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = self.fields.0.iter().map(|(field, value)| (field.name(), value));
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        write!(f, "{}{}{query}", self.route.name(), if query.is_empty() { "" } else { "?" })
    }
}

impl Render for Link {
    fn render_to(&self, html: &mut String) {
        self.to_string().render_to(html);
    }
}
