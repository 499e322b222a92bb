"""An episode's memory: BM25 search over its blocks, and notes recalled by embedding similarity."""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import tantivy

from components.envs.weave.settings import MemorySettings
from components.logs.trace import Block

_MOST_NOTES = 200
_NOTE_CHARACTERS = 500


class Memory:
    def __init__(self, settings: MemorySettings) -> None:
        self._settings = settings
        self._blocks: list[Block] = []
        self._notes: dict[str, np.ndarray] = {}
        # The pattern keeps identifiers such as my_function whole, and splits at brackets.
        words = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.regex(r"\w+"))
        self._analyzer = words.filter(tantivy.Filter.lowercase()).build()
        fields = tantivy.SchemaBuilder().add_text_field("text", tokenizer_name="code")
        self._schema = fields.add_integer_field("place", stored=True).build()
        self._index = tantivy.Index(self._schema)
        self._index.register_tokenizer("code", self._analyzer)
        self._index.config_reader("manual")
        self._waiting: list[tantivy.Document] = []

    def add(self, block: Block, descriptions: Sequence[str] = ()) -> None:
        document = tantivy.Document(text=[block.body, *descriptions])
        document.add_integer("place", len(self._blocks))
        self._waiting.append(document)
        self._blocks.append(block)

    def search(self, query: str, without: Collection[int] = (), count: int = 3) -> list[Block]:
        """Returns the best matches for the query's words, skipping the block indexes `without`."""
        if self._waiting:
            writer = self._index.writer(15_000_000, num_threads=1)
            for document in self._waiting:
                writer.add_document(document)
            writer.commit()
            writer.wait_merging_threads()
            self._waiting.clear()
            self._index.reload()
        words = sorted(set(self._analyzer.analyze(query)))[:256]
        terms = [tantivy.Query.term_query(self._schema, "text", word) for word in words]
        any_of = tantivy.Query.boolean_query([(tantivy.Occur.Should, term) for term in terms])
        searcher = self._index.searcher()
        hits = searcher.search(any_of, count + len(without)).hits
        found = [self._blocks[searcher.doc(at)["place"][0]] for _, at in hits]
        return [block for block in found if block.index not in without][:count]

    def recall(self, query: str) -> list[str]:
        """Search the earlier blocks."""
        return [block.body for block in self.search(query)]

    def note(self, text: str, when: str = "") -> str:
        """Keep a note. It comes back in a situation like when, or like itself."""
        if not 0 < len(text) <= _NOTE_CHARACTERS or len(self._notes) >= _MOST_NOTES:
            raise ValueError(f"there is room for {_MOST_NOTES} of {_NOTE_CHARACTERS} characters")
        self._notes[text] = embedder(self._settings.embedder)(when or text)
        return "noted"

    def notes_near(self, situation: str, count: int = 3) -> list[str]:
        if not self._notes:
            return []
        now = embedder(self._settings.embedder)(situation)
        ranked = sorted(((float(key @ now), text) for text, key in self._notes.items()))[::-1]
        return [text for cosine, text in ranked[:count] if cosine >= self._settings.near]


@lru_cache(maxsize=1)
def embedder(name: str) -> Callable[[str], np.ndarray]:
    """Returns a function that embeds text by normalised mean pooling, as MiniLM expects."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    from components.models.source import locate

    folder = locate(name, None, "env.memory.embedder")[0]
    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    model: Any = AutoModel.from_pretrained(folder, use_safetensors=True, trust_remote_code=False)

    def embed(text: str) -> np.ndarray:
        inputs = tokenizer(text, truncation=True, max_length=256, return_tensors="pt")
        with torch.no_grad():
            mean = model.eval()(**inputs).last_hidden_state[0].mean(dim=0)
        return np.asarray(mean / mean.norm())

    return embed
