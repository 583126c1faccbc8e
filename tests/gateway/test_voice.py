"""Recordings that come through the API. `receiver` plays the speech model."""

import pytest

from gateway.config.convert import ConfigError
from gateway.voice.audio import format_of, is_audio
from gateway.wiring import load_config
from tests.support.speech import OGG, transcriber, wav


@pytest.mark.parametrize(
    ("media_type", "start", "is_taken", "ending"),
    [
        ("application/octet-stream", OGG, True, "ogg"),
        ("audio/ogg", b"\0\0\0\x1cftypisom", True, "mp4"),
        ("audio/webm", b"\x1a\x45\xdf\xa3\0", True, "webm"),
        ("audio/mpeg", b"\xff\xfb\x90\0", True, "mp3"),
        ("audio/amr", b"#!AMR\n\0", True, None),
        ("video/mp4", b"\0\0\0\x1cftypisom", False, "mp4"),
        ("audio/x-mpegurl", b"#EXTM3U", False, None),
        ("text/csv", b"ID3,name", False, None),
    ],
)
def test_bytes_decide_what_a_recording_is(media_type, start, is_taken, ending):
    assert (is_audio(media_type, start), format_of(start)) == (is_taken, ending)


@pytest.mark.parametrize(
    ("name", "problem"), [("mian", "transcriber: there is no .models.mian"), ("main", "is a transcriber")]
)
def test_a_transcriber_is_a_model_of_its_own(tmp_path, name, problem):
    (path := tmp_path / "t.toml").write_text(
        'models.main = {base_url = "http://127.0.0.1:1", model = "m"}\n'
        f'agents.default = {{model = "main", transcriber = "{name}"}}'
    )
    with pytest.raises(ConfigError, match=problem):
        load_config(path)


def test_an_accepted_recording_outlives_a_crash_keeps_its_place_and_is_paid_for_once(
    start, store_url, model, receiver
):
    model.always_answer()
    settings = {"store.url": store_url, "store.lease_ttl": 1, "models.speech.options.language": "de"}
    daemon = start(transcriber(receiver) | settings | {"agents.default.busy": "queue"})
    session, file = daemon.session(), daemon.upload("note.oga", OGG)
    spoken = session.send("A caption.", files=[file])
    session.send("Typed later.")
    receiver.next()
    assert daemon.session("other").ask("Hello.")["status"] == "completed"
    assert session.receipt(spoken)["state"] == "pending" and session.events() == []

    daemon.kill()
    daemon.start()
    call = receiver.next()
    assert call.body == {"model": "ears", "language": "de", "file": ("audio.ogg", OGG)}
    assert call.headers["authorization"] == "Bearer the-speech-key"
    call.hear(" Guten Tag. ", usage={"type": "tokens", "input_tokens": 30, "output_tokens": 4})
    session.ending(2)
    first, second = session.events("message.applied")
    assert (first["text"], second["text"]) == ("Guten Tag.\nA caption.", "Typed later.")
    assert first["files"][0]["transcribed"] and "Guten Tag." in model.calls[1].texts("user")[0]

    daemon.session("again").ask(None, files=[file])
    assert "Guten Tag." in model.calls[-1].texts("user")[0] and len(receiver.calls) == 2
    usage = daemon.http.get("/v1/usage").json()["usage"]
    assert [(row["input"], row["output"]) for row in usage if row["model"] == "speech"] == [(30, 4)]


def test_what_cannot_be_transcribed_goes_through_with_the_cause(start, model, receiver):
    model.always_answer()
    limits = {"agents.deaf.model": "main", "tenants.default.agents": ["default", "deaf"]}
    daemon = start(transcriber(receiver) | limits)

    def notice(name, audio, **fields):
        (session := daemon.session(name)).ask(None, files=[daemon.upload(name, audio)], **fields)
        [file] = session.events("message.applied")[0]["files"]
        assert file["notice"] in model.calls[-1].texts("user")[0]
        assert daemon.http.get(f"/v1/files/{file['id']}").content == audio
        return file["notice"]

    assert "it lasts 60 minutes" in notice("hour", wav(3600))
    assert "larger than 25 MB" in notice("large", OGG + bytes(25_000_000))
    assert "its format is none of" in notice("old.aiff", b"FORM\0")
    assert "has no `transcriber`" in notice("deaf", OGG, agent="deaf")
    assert daemon.log("transcription.not_configured") and not receiver.calls

    receiver.autopilot = lambda call: call.hear(" You. ")
    assert notice("silence", wav(3)) == "No speech was heard in it."
    assert [row["input"] for row in daemon.http.get("/v1/usage").json()["usage"]][-1] == 30
    receiver.autopilot = lambda call: call.refuse(200, b"<html>")
    assert "the speech model failed" in notice("page", OGG)
    receiver.autopilot = lambda call: call.refuse(401, {"message": "the-speech-key is wrong"})
    assert "failed, with status 401" in notice("refused", OGG)
    assert daemon.log("transcription.failed")[-1]["cause"] == "401: [hidden] is wrong"

    daemon.reload({"tenants.default.tokens_per_day": 1})
    (session := daemon.session()).ask(None, files=[daemon.upload("late", OGG)])
    assert "budget" in session.events("message.applied")[0]["files"][0]["notice"] and len(receiver.calls) == 3


def test_a_stop_drops_a_recording_and_a_running_turn_takes_the_next(start, model, receiver):
    daemon = start(transcriber(receiver))
    session = daemon.session()
    session.send(None, files=[daemon.upload("a", OGG)])
    stopped = receiver.next()
    session.stop()
    session.wait_for("message.dropped")
    session.send("Plan a trip.")
    first = model.next()
    session.send(None, files=[daemon.upload("b", OGG)])
    stopped.wait_until_abandoned()
    receiver.next().hear("By train.")
    first.wait_until_abandoned()
    assert "By train." in model.next().texts("user")[-1]


def test_doctor_sends_a_speech_model_audio_alone(daemons, model, receiver):
    model.always_answer()
    receiver.autopilot = lambda call: call.refuse(404)
    doctor = daemons(transcriber(receiver)).command("doctor")
    assert doctor.returncode and "transcriber speech" in doctor.stdout and "[models.speech]" in doctor.stdout
    assert [call.body["file"][0] for call in receiver.calls] == ["audio.wav"]
