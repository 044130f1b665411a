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
    [samples, settings] = unfocused_waves(RData);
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

function [samples, settings] = unfocused_waves(RData)
% The frame's plane and diverging waves as samples x elements x waves, in the driver's conventions.
base = evalin('base', '{Trans, TX, TW, Receive, Resource, Event}');
[Trans, TX, TW, Receive, Resource, Event] = base{:};
if isfield(Resource.Parameters, 'simulateMode') && Resource.Parameters.simulateMode
    error('us_dnn:setup', 'simulateMode: only frames from the hardware may steer a robot');
end
if Trans.type > 1
    error('us_dnn:setup', 'Trans.type: only linear, phased and curved arrays are supported');
end
events = Event([Event.tx] > 0 & [Event.rcv] > 0);
receives = Receive([events.rcv]);
transmits = TX([events.tx]);
usable = [receives.bufnum] == 1 & [receives.framenum] == 1 & [transmits.focus] <= 0;
if isfield(receives, 'mode')   % In mode 1, the hardware adds the echoes to earlier ones.
    usable = usable & [receives.mode] == 0;
end
if ~any(usable)
    error('us_dnn:setup', 'TX, Receive: buffer 1 has no plane or diverging wave');
end
receives = receives(usable);
if numel(unique({receives.sampleMode})) > 1 || numel(unique([receives.decimSampleRate])) > 1
    error('us_dnn:setup', 'Receive.sampleMode, decimSampleRate: all waves must be sampled alike');
end
[numbers, ~, wave_of] = unique([events(usable).tx]);

fc = 1e6 * Trans.frequency;
c = Resource.Parameters.speedOfSound;
[rate_hz, spacing] = sampling(receives(1), fc);
settings = struct('fs', rate_hz / spacing, 'fc', fc, 'c', c, 'pitch', Trans.spacing * c / fc);
if Trans.type == 1, settings.radius = radius_m(Trans, c / fc); end
lens = Trans.lensCorrection;
if strcmp(Trans.units, 'mm'), lens = 1e-3 * lens * fc / c; end

longest = max([receives.endSample] - [receives.startSample]) + 1;
samples = zeros(longest, Trans.numelements, numel(numbers), class(RData));
for wave = 1:numel(numbers)
    tx = TX(numbers(wave));
    pulse = TW(tx.waveform);
    own = receives(wave_of == wave);
    [echoes, heard] = echoes_of(own, RData, Trans, longest);
    samples(:, :, wave) = echoes;
    settings.receiving(wave, :) = double(heard);
    settings.element_delays(wave, :) = by_element(tx, 'Delay', Trans) / fc;
    settings.weights(wave, :) = polarity(pulse) * by_element(tx, 'Apod', Trans);
    settings.t0(wave) = (2 * own(1).startDepth - 2 * lens - pulse.peak(1)) / fc;
end

sample_mode = receives(1).sampleMode;
if any(strcmp(sample_mode, {'BS100BW', 'BS50BW'}))
    samples = pairs_to_iq(samples, spacing);
    settings.fs = settings.fs / 2;
    settings.demod_frequency = rate_hz / 4;
elseif ~any(strcmp(sample_mode, {'NS200BW', 'BS67BW'}))
    error('us_dnn:setup', 'Receive.sampleMode: %s is not supported', sample_mode);
end
end

function [echoes, heard] = echoes_of(receives, RData, Trans, row_count)
% One transmit's echoes. With fewer channels than elements, several acquisitions share the elements.
echoes = zeros(row_count, Trans.numelements, class(RData));
heard = false(1, Trans.numelements);
for receive = receives(:).'
    fresh = by_element(receive, 'Apod', Trans) ~= 0 & ~heard;
    if any(fresh) && receive.startDepth ~= receives(1).startDepth
        error('us_dnn:setup', 'Receive.startDepth: it differs between the parts of one wave');
    end
    channels = channels_of(receive, Trans);
    span = receive.startSample:receive.endSample;
    echoes(1:numel(span), fresh) = RData(span, channels(fresh));
    heard = heard | fresh;
end
echoes(1:2, :) = 0;   % Each acquisition starts with its time tag.
end

function channels = channels_of(setup, Trans)
% Each element's column of RData in a TX or Receive, or 0 where a multiplexer leaves it out.
channels = 1:Trans.numelements;
if isfield(Trans, 'HVMux') && isfield(Trans.HVMux, 'ApertureES')
    channels = Trans.HVMux.ApertureES(:, setup.aperture);
elseif isfield(Trans, 'HVMux')
    channels = Trans.HVMux.Aperture(:, setup.aperture);
elseif isfield(Trans, 'ConnectorES')
    channels = Trans.ConnectorES;
elseif isfield(Trans, 'Connector')
    channels = Trans.Connector;
end
channels = double(channels(:).');
end

function values = by_element(setup, name, Trans)
% Apod or Delay for every element. A set-up may list only those of a multiplexer's aperture.
connected = channels_of(setup, Trans) > 0;
values = double(connected);
if ~isfield(setup, name), return; end
given = double(setup.(name)(:).');
if numel(given) == numel(connected)
    values = given .* connected;
elseif numel(given) == sum(connected)
    values(connected) = given;
else
    error('us_dnn:setup', '%s: %d values for %d elements', name, numel(given), numel(connected));
end
end

function factor = polarity(pulse)
% A parametric pulse's fourth parameter is -1 in the inverted half of a pulse-inversion pair.
factor = 1;
if isfield(pulse, 'Parameters') && size(pulse.Parameters, 2) == 4 && pulse.Parameters(1, 4) < 0
    factor = -1;
end
end

function metres = radius_m(Trans, wavelength_m)
if isfield(Trans, 'radiusMm')
    metres = 1e-3 * Trans.radiusMm;
elseif isfield(Trans, 'radius')
    metres = Trans.radius * wavelength_m;
else
    error('us_dnn:setup', 'Trans.radiusMm: a curved array needs its radius');
end
end

function iq = pairs_to_iq(samples, spacing)
% The samples are pairs of I and -Q. Q was sampled a quarter of a cycle later, and is moved back.
count = size(samples, 1) / 2;
cycles = ifftshift((0:count - 1)' - floor(count / 2)) / count;
shift = exp(-1i * pi * cycles / spacing);
q = real(ifft(fft(-single(samples(2:2:end, :, :))) .* shift));
iq = complex(single(samples(1:2:end, :, :)), q);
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
