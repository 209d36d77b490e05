//! A proxy in front of the test server that can cut a connection in the middle of a statement, or
//! leave it open and silent.

use std::{
    io,
    sync::{Arc, Mutex},
};

use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
};

/// The actor whose write is cut.
pub const DOOMED: &str = "doomed-worker";

/// The server's last message about a statement, but for a status byte.
const READY_FOR_QUERY: &[u8] = b"Z\0\0\0\x05";

/// The whole of that message when no transaction is open.
pub const IDLE: &[u8] = b"Z\0\0\0\x05I";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cut {
    /// The server never gets the statement.
    Request,
    /// The server runs it, and the client never hears.
    Answer,
    /// The server commits it, and the client then hears an `ERROR` with this SQLSTATE.
    ErrorAfterCommit(&'static str),
    /// As `Request`, but the connection stays open.
    SwallowedRequest,
    /// As `Answer`, but the connection stays open.
    SwallowedAnswer,
}

/// The next cut, and the text that its statement holds.
type NextCut = Arc<Mutex<Option<(Cut, &'static str)>>>;

pub struct Proxy {
    pub options: PgConnectOptions,
    next_cut: NextCut,
    is_down: watch::Sender<bool>,
}

impl Proxy {
    pub async fn to(server: &PgConnectOptions) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let options = server.clone().host("127.0.0.1").port(port).ssl_mode(PgSslMode::Disable);
        let proxy = Self { options, next_cut: Arc::default(), is_down: watch::Sender::new(false) };

        let address = (server.get_host().to_owned(), server.get_port());
        let (next_cut, is_down) = (proxy.next_cut.clone(), proxy.is_down.clone());
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                if *is_down.borrow() {
                    continue;
                }
                let server = TcpStream::connect(address.clone()).await.unwrap();
                let (next_cut, mut is_down) = (next_cut.clone(), is_down.subscribe());
                tokio::spawn(async move {
                    tokio::select! {
                        _ = relay(client, server, next_cut) => {}
                        _ = is_down.wait_for(|is_down| *is_down) => {}
                    }
                });
            }
        });
        proxy
    }

    /// Cuts the next statement that names [`DOOMED`].
    pub fn cut(&self, cut: Cut) {
        self.cut_at(DOOMED, cut);
    }

    /// Cuts the next statement that holds `text`.
    pub fn cut_at(&self, text: &'static str, cut: Cut) {
        *self.next_cut.lock().unwrap() = Some((cut, text));
    }

    pub fn has_cut(&self) -> bool {
        self.next_cut.lock().unwrap().is_none()
    }

    /// While it is down, it closes every connection, and each new one as soon as it is made.
    pub fn set_down(&self, is_down: bool) {
        self.is_down.send_replace(is_down);
    }
}

async fn relay(mut client: TcpStream, mut server: TcpStream, next_cut: NextCut) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let mut late_error = None;
    loop {
        let (mut request, mut answer) = (Vec::with_capacity(1 << 16), Vec::with_capacity(1 << 16));
        let length = tokio::select! {
            length = client.read_buf(&mut request) => length?,
            length = server.read_buf(&mut answer) => length?,
        };
        let cut = next_cut.lock().unwrap().take_if(|it| holds(&request, it.1.as_bytes()));
        let cut = cut.map(|(cut, _)| cut);
        if length == 0 || cut == Some(Cut::Request) {
            return Ok(());
        }
        if cut != Some(Cut::SwallowedRequest) {
            server.write_all(&request).await?;
        }
        if matches!(cut, Some(Cut::SwallowedRequest | Cut::SwallowedAnswer)) {
            return tokio::io::copy(&mut client, &mut tokio::io::sink()).await.map(drop);
        }
        if cut == Some(Cut::Answer) {
            while !holds(&answer, READY_FOR_QUERY) && server.read_buf(&mut answer).await? > 0 {}
            return Ok(());
        }
        if let Some(Cut::ErrorAfterCommit(code)) = cut {
            late_error = Some(code);
        }
        if let Some(rest) = answer.strip_suffix(IDLE)
            && let Some(code) = late_error.take()
        {
            answer = [rest, &error(code), IDLE].concat();
        }
        client.write_all(&answer).await?;
    }
}

fn error(code: &str) -> Vec<u8> {
    message(b'E', format!("SERROR\0VERROR\0C{code}\0Mtoo late\0\0").as_bytes())
}

/// A message of PostgreSQL's protocol. Its length counts itself.
pub fn message(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[tag][..], &u32::try_from(body.len() + 4).unwrap().to_be_bytes(), body].concat()
}

fn holds(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}
