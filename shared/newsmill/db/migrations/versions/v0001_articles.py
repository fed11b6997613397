"""Create the tables of articles, their media, tags, aliases and words."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None

ID = sa.Uuid().with_variant(sa.Text(), "sqlite")
TIME = sa.DateTime(timezone=True).with_variant(sa.Text(), "sqlite")
JSONB = sa.JSON().with_variant(postgresql.JSONB(), "postgresql")


def upgrade() -> None:
    _create_articles()
    _create_media("image")
    _create_media("video")
    _create_words()
    op.create_table(
        "article_tags",
        sa.Column("article_id", ID, nullable=False),
        sa.Column("origin", sa.Text, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("tag", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("article_id", "origin", "position", name="pk_article_tags"),
        _refers_to_article("article_tags"),
    )
    op.create_table(
        "article_aliases",
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("article_id", ID, nullable=False),
        sa.PrimaryKeyConstraint("url", name="pk_article_aliases"),
        _refers_to_article("article_aliases"),
    )
    op.create_index("ix_article_aliases_article_id", "article_aliases", ["article_id"])
    op.create_table(
        "retired_ids",
        sa.Column("id", ID, nullable=False),
        sa.Column("merged_into", ID),
        sa.PrimaryKeyConstraint("id", name="pk_retired_ids"),
        _refers_to_article("retired_ids", "merged_into", ondelete="SET NULL"),
    )
    op.create_index("ix_retired_ids_merged_into", "retired_ids", ["merged_into"])
    op.create_table(
        "newsmill_meta",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("value", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_newsmill_meta"),
    )


def _create_articles() -> None:
    op.create_table(
        "articles",
        sa.Column("id", ID, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("cause", sa.Text, nullable=False),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("site", sa.Text, nullable=False),
        sa.Column("source", sa.Text),
        sa.Column("publish_date", TIME),
        sa.Column("publish_offset", sa.Integer),
        sa.Column("captured_at", TIME, nullable=False),
        sa.Column("replay", sa.BigInteger, nullable=False),
        sa.Column("files_stamp", sa.BigInteger, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME, nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("description", sa.Text),
        sa.Column("authors", JSONB, nullable=False),
        sa.Column("language", sa.Text),
        sa.Column("category_id", sa.Text),
        sa.Column("category_name", sa.Text),
        sa.Column("tags", sa.Text),
        sa.Column("thumbnail", sa.Text),
        sa.Column("summary", sa.Text),
        sa.Column("enrichment", sa.JSON),
        sa.Column("payload_status", sa.Text),
        sa.Column("extracted_by", sa.Text, nullable=False),
        sa.Column("misses", JSONB, nullable=False),
        sa.Column("comments", JSONB, nullable=False),
        sa.Column("extra", sa.JSON),
        sa.Column("content", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_articles"),
        sa.UniqueConstraint("url", name="uq_articles_url"),
    )
    op.create_index("ix_articles_publish_date", "articles", ["publish_date"])
    op.create_index("ix_articles_updated_at", "articles", ["updated_at"])


def _create_media(kind: str) -> None:
    table = f"article_{kind}s"
    op.create_table(
        table,
        sa.Column("id", ID, nullable=False),
        sa.Column("article_id", ID, nullable=False),
        sa.Column("sequence_number", sa.Integer, nullable=False),
        sa.Column("source_url", sa.Text, nullable=False),
        sa.Column("stream_url", sa.Text),
        sa.Column("caption", sa.Text),
        sa.Column(f"{kind}_path", sa.Text),
        sa.Column("sha256", sa.Text),
        sa.Column("bytes", sa.BigInteger),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id", name=f"pk_{table}"),
        _refers_to_article(table),
    )
    op.create_index(f"ix_{table}_article_id", table, ["article_id", "sequence_number"])


def _create_words() -> None:
    if op.get_context().dialect.name != "sqlite":
        op.create_table(
            "article_words",
            sa.Column("article_id", ID, nullable=False),
            sa.Column("words", postgresql.TSVECTOR, nullable=False),
            sa.PrimaryKeyConstraint("article_id", name="pk_article_words"),
            _refers_to_article("article_words"),
        )
        op.create_index("ix_article_words", "article_words", ["words"], postgresql_using="gin")
        return
    op.create_table(
        "article_words",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("article_id", ID, nullable=False, unique=True),
        sa.Column("words", sa.Text, nullable=False),
        _refers_to_article("article_words"),
    )
    op.execute(
        "CREATE VIRTUAL TABLE article_words_fts USING fts5 (words, content = article_words,"
        " content_rowid = number, tokenize = ascii, detail = none, columnsize = 0)"
    )
    # Each batch writes a segment. Merging sixteen at a time, not four, means less rewriting.
    op.execute("INSERT INTO article_words_fts (article_words_fts, rank) VALUES ('automerge', 16)")
    op.execute("INSERT INTO article_words_fts (article_words_fts, rank) VALUES ('crisismerge', 32)")
    op.execute(
        "CREATE TRIGGER article_words_added AFTER INSERT ON article_words BEGIN"
        " INSERT INTO article_words_fts (rowid, words) VALUES (new.number, new.words); END"
    )
    op.execute(
        "CREATE TRIGGER article_words_removed AFTER DELETE ON article_words BEGIN"
        " INSERT INTO article_words_fts (article_words_fts, rowid, words)"
        " VALUES ('delete', old.number, old.words); END"
    )


def _refers_to_article(
    table: str, column: str = "article_id", ondelete: str = "CASCADE"
) -> sa.ForeignKeyConstraint:
    name = f"fk_{table}_{column}"
    return sa.ForeignKeyConstraint([column], ["articles.id"], name=name, ondelete=ondelete)
