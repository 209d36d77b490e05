//! A proxy in front of a test's server that can cut a connection at a request, or leave it silent.

use std::{
    io,
    sync::{Arc, Mutex},
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy, sink},
    net::{TcpListener, TcpStream},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cut {
    /// The server never gets the request.
    Request,
    /// The server runs it, and the client never hears.
    Answer,
    /// As `Request`, but neither side is told.
    Silence,
}

/// The next cut, and the text that its request holds.
type NextCut = Arc<Mutex<Option<(Cut, &'static str)>>>;

pub struct Proxy {
    pub url: String,
    next_cut: NextCut,
}

impl Proxy {
    pub async fn to(url: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address =
            url.split(['@', '/']).find(|part| part.starts_with("127.")).unwrap().to_owned();
        let url = url.replace(&address, &listener.local_addr().unwrap().to_string());
        let proxy = Self { url, next_cut: Arc::default() };
        let next_cut = proxy.next_cut.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let server = TcpStream::connect(&address).await.unwrap();
                tokio::spawn(relay(client, server, next_cut.clone()));
            }
        });
        proxy
    }

    /// Cuts the next request that holds `text`.
    pub fn cut_at(&self, text: &'static str, cut: Cut) {
        *self.next_cut.lock().unwrap() = Some((cut, text));
    }

    pub fn has_cut(&self) -> bool {
        self.next_cut.lock().unwrap().is_none()
    }
}

async fn relay(mut client: TcpStream, mut server: TcpStream, next_cut: NextCut) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    loop {
        let (mut request, mut answer) = (Vec::with_capacity(1 << 16), Vec::with_capacity(1 << 16));
        let length = tokio::select! {
            length = client.read_buf(&mut request) => length?,
            length = server.read_buf(&mut answer) => length?,
        };
        let text = String::from_utf8_lossy(&request);
        let cut = next_cut.lock().unwrap().take_if(|it| text.contains(it.1)).map(|it| it.0);
        match cut {
            None if length > 0 => {
                server.write_all(&request).await?;
                client.write_all(&answer).await?;
            }
            None | Some(Cut::Request) => return Ok(()),
            Some(Cut::Answer) => {
                server.write_all(&request).await?;
                drop(client);
                return copy(&mut server, &mut sink()).await.map(drop);
            }
            Some(Cut::Silence) => return copy(&mut client, &mut sink()).await.map(drop),
        }
    }
}
