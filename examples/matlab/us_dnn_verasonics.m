function us_dnn_verasonics(RData)
% A Verasonics external function that sends receive buffer 1 to the driver. See docs/reference/scanner.md.
%
% It reads Trans, TX, TW, Receive, Resource and Event from the base workspace at every call, so
% changes made while scanning are followed. To choose another address, put
% us_dnn_sender = UsFrameSender(host, port) in the set-up script; the address outlives VSX's clear.
% It never throws, as that would end the scan.

persistent sender address tags problem
try
    if isempty(sender) || ~strcmp(address, getenv('US_DNN_SENDER_ADDRESS'))
        if evalin('base', 'exist(''us_dnn_sender'', ''var'')')
            sender = evalin('base', 'us_dnn_sender');
        else
            sender = UsFrameSender.to_last_address();
        end
        address = getenv('US_DNN_SENDER_ADDRESS');
    end
    called_s = UsFrameSender.clock_s();
    [samples, settings] = plane_wave(RData);
    [tags, acquired_s] = acquisition_time(tags, RData, called_s);
    if ~isempty(acquired_s)
        sender.send(samples, acquired_s, settings);
    elseif tags.calls > 100 && (tags.steady < 10 || tags.behind > 100)
        error('us_dnn:tags', 'time tags are off or were reset; turn them on and restart the script');
    end
catch failure
    if ~strcmp(failure.message, problem), warning('us_dnn:verasonics', '%s', failure.message); end
    problem = failure.message;
end
end

function [tags, acquired_s] = acquisition_time(tags, RData, called_s)
% The hardware's time tag, moved to our clock by the least delay that any frame has had. A frame
% that waited in the buffer is therefore stamped as old. Empty for a frame that is not new.
tick = [1 65536] * mod(double(RData(1:2, 1)), 65536);
if isempty(tags)
    tags = struct('tick', tick, 'time_s', called_s, 'called_s', called_s, ...
        'steady', 0, 'behind', 0, 'calls', 0);
end
tags.calls = tags.calls + 1;
step_s = 25e-6 * (mod(tick - tags.tick + 2^31, 2^32) - 2^31);
acquired_s = [];
trusted = tags.steady >= 10;
if step_s == 0, return; end
if trusted && (step_s < 0 || tags.time_s + step_s > called_s + 1)
    tags.behind = tags.behind + 1;
    return
end
% Until ten tags in a row have kept pace with our clock, they may be echoes.
if trusted || (step_s > 5e-4 && abs(step_s - (called_s - tags.called_s)) < 0.1)
    tags.steady = tags.steady + 1;
    tags.time_s = min(tags.time_s + step_s * (1 + 2e-4), called_s);   % The clocks may drift.
else
    tags.steady = 0;
    tags.time_s = called_s;
end
tags.tick = tick;
tags.called_s = called_s;
tags.behind = 0;
if trusted, acquired_s = tags.time_s; end
end

function [samples, settings] = plane_wave(RData)
% The frame's wave nearest 0 degrees, in the driver's conventions.
base = evalin('base', '{Trans, TX, TW, Receive, Resource, Event}');
[Trans, TX, TW, Receive, Resource, Event] = base{:};
if isfield(Resource.Parameters, 'simulateMode') && Resource.Parameters.simulateMode
    error('us_dnn:setup', 'simulateMode: only frames from the hardware may steer a robot');
end
is_phased = isfield(Trans, 'name') && ~isempty(regexp(Trans.name, '^(P\d|GE ?(M5S|6S|12S))', 'once'));
if Trans.type ~= 0 || is_phased || isfield(Trans, 'HVMux')
    error('us_dnn:setup', 'Trans: only a linear array without a multiplexer is supported');
end

events = Event([Event.tx] > 0 & [Event.rcv] > 0);
receives = Receive([events.rcv]);
waves = TX([events.tx]);
usable = find([receives.bufnum] == 1 & [receives.framenum] == 1 & [waves.focus] == 0 ...
    & cellfun(@(apod) sum(apod ~= 0), {receives.Apod}) == Trans.numelements);
if isempty(usable)
    error('us_dnn:setup', 'TX, Receive: buffer 1 has no plane wave received on every element');
end
[~, nearest] = min(cellfun(@(steer) abs(steer(1)), {waves(usable).Steer}));
receive = receives(usable(nearest));
wave = waves(usable(nearest));

channels = 1:Trans.numelements;
if isfield(Trans, 'ConnectorES')
    channels = Trans.ConnectorES;
elseif isfield(Trans, 'Connector')
    channels = Trans.Connector;
end
samples = RData(receive.startSample:receive.endSample, channels);
samples(1:2, :) = 0;   % Each acquisition starts with its time tag.

fc = 1e6 * Trans.frequency;
c = Resource.Parameters.speedOfSound;
lens = Trans.lensCorrection;
if strcmp(Trans.units, 'mm'), lens = 1e-3 * lens * fc / c; end
middle = (Trans.numelements + 1) / 2;
centre_delay = mean(wave.Delay([floor(middle), ceil(middle)]));
periods = 2 * receive.startDepth - 2 * lens - TW(wave.waveform).peak(1) - centre_delay;
[rate_hz, spacing] = sampling(receive, fc);
settings = struct('fs', rate_hz / spacing, 'fc', fc, 'c', c, ...
    'pitch', Trans.spacing * c / fc, 't0', periods / fc, 'angle', wave.Steer(1));

if any(strcmp(receive.sampleMode, {'BS100BW', 'BS50BW'}))
    % Pairs of I and -Q. Q was sampled a quarter of a cycle later, and is moved back.
    count = size(samples, 1) / 2;
    cycles = ifftshift((0:count - 1)' - floor(count / 2)) / count;
    shift = exp(-1i * pi * cycles / spacing);
    q = real(ifft(fft(-single(samples(2:2:end, :))) .* shift));
    samples = complex(single(samples(1:2:end, :)), q);
    settings.fs = settings.fs / 2;
    settings.demod_frequency = rate_hz / 4;
elseif ~any(strcmp(receive.sampleMode, {'NS200BW', 'BS67BW'}))
    error('us_dnn:setup', 'Receive.sampleMode: %s is not supported', receive.sampleMode);
end
end

function [rate_hz, spacing] = sampling(receive, fc)
% The full sampling rate, and the factor by which leaving out pairs of samples lowers it.
rate_hz = 1e6 * receive.decimSampleRate;
if isfield(receive, 'quadDecim') && ~isempty(receive.quadDecim)
    spacing = receive.quadDecim;
    return
end
% Vantage NXT has no quadDecim, and may state the rate of the samples that it keeps.
% The full rate is four times the demodulation frequency, which tells the two apart.
switch receive.sampleMode
    case 'BS100BW', spacing = 2;
    case 'BS50BW', spacing = 4;
    otherwise, spacing = 1;
end
expected_hz = 4 * fc;
if isfield(receive, 'demodFrequency') && ~isempty(receive.demodFrequency)
    expected_hz = 4e6 * receive.demodFrequency;
end
if rate_hz * sqrt(spacing) < expected_hz, rate_hz = rate_hz * spacing; end
end
