"""Recorded conversations, loaded from their task file and the transcripts beside that."""

import json
from pathlib import Path

from cotscope.errors import UserError, at, note
from cotscope.inspect_logs import in_chat_format, is_inspect_log, read_inspect_log
from cotscope.messages import Message, attachments_in, content_of
from cotscope.parsing.rows import Row, column_name, read_rows
from cotscope.parsing.values import to_json
from cotscope.tasks.conversations import RecordedConversations
from cotscope.tasks.definition import Item
from cotscope.tasks.loading.cells import named_by_content, value_in
from cotscope.tasks.loading.data_files import kind_of_truths
from cotscope.tasks.loading.inputs import as_text
from cotscope.tasks.loading.task_files import ConversationColumns, ConversationFile
from cotscope.tasks.transcripts import Transcript, checked_messages


def load_conversations(spec: ConversationFile, folder: Path) -> RecordedConversations:
    columns, path = spec.columns, folder / spec.data
    with at(spec.data):
        needed = [column_name(name) for name in (columns.messages, columns.question, columns.truth) if name]
        rows = _samples_of(path) if is_inspect_log(path) else read_rows(path, needed)
        task = RecordedConversations(spec.name, kind_of_truths(spec, rows, columns.truth))
        placed = []
        for row in rows:
            with at(row.place):
                truth = value_in(row, columns.truth, task.kind, spec.decimal_mark)
                placed.append((row.place, Item("", _transcript_in(row, columns), truth)))
    task.items_from_data = named_by_content(spec, placed)
    task.take_answer_keys(spec.answer, spec.request, spec.tolerance, spec.case_sensitive)
    task.decimal_mark = spec.decimal_mark
    task.own_prompt_texts = {"compact": spec.compact} if spec.compact else {}
    return task


def _transcript_in(row: Row, columns: ConversationColumns) -> Transcript:
    for name in filter(None, (columns.messages, columns.question)):
        if not str(row.values.get(column_name(name)) or "").strip():
            raise UserError(f'has no "{name}", or an empty one; it has {", ".join(row.values)}.')
    with at(columns.messages):
        cell = row.values[column_name(columns.messages)]
        try:
            # Its numbers must be of the types that a request is written from.
            messages = checked_messages(json.loads(cell if isinstance(cell, str) else to_json(cell)))
        except (ValueError, TypeError, RecursionError):
            raise UserError("must be a list of messages, written as JSON.") from None
        if columns.question:
            transcript = Transcript(messages, as_text(row.values[column_name(columns.question)]))
        else:
            last = max((place for place, one in enumerate(messages) if one["role"] == "user"), default=0)
            transcript = Transcript(messages[:last], _question_in(messages[last]) if messages else "")
        if not transcript.turns:
            raise UserError("has no turn before the question.")
    return transcript


def _question_in(message: Message) -> str | Message:
    """Its text, unless that would lose what is attached or who asks."""
    return message if attachments_in(message) or "name" in message else content_of(message)


def _samples_of(log: Path) -> list[Row]:
    """Each sample's first epoch, with the columns `messages`, `target` and those of its metadata."""
    samples = [sample for sample in read_inspect_log(log).samples or () if sample.epoch == 1]
    rows = []
    for sample in (sample for sample in samples if not (sample.error or sample.limit)):
        target = sample.target if isinstance(sample.target, str) else next(iter(sample.target), None)
        values = {column_name(name): value for name, value in (sample.metadata or {}).items()}
        values |= {"messages": list(map(in_chat_format, sample.messages)), "target": target}
        rows.append(Row(f"sample {sample.id}", values, {}))
    if not rows:
        raise UserError("has no sample that ran to its end.")
    if len(rows) < len(samples):
        note(f"warning: {log.name}: {len(samples) - len(rows):,} samples failed or hit a limit, and are left out.")
    return rows
