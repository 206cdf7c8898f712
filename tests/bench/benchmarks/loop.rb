# frozen_string_literal: true

module Bench
  # What a profiler adds to each object when a program does nothing but allocate.
  #
  # Each profiler has two processes of its own, since a peer can leave a process slower for good. A
  # round profiles one and times it against the other, then the other way round. The profilers
  # alternate too, so that a slow spell of the machine falls on all of them.
  class Loop
    Sample = Struct.new(:on, :off)

    OBJECTS = 1_000_000
    # The dearest peers would take most of the time, and need no such precision.
    FEWER_OBJECTS = { OBJECT_SPACE => 400_000, STACKPROF_1 => 80_000 }.freeze
    WARM_UP_OBJECTS = 20_000

    def initialize(report, quick:)
      @report = report
      @rounds = quick ? 3 : 21
    end

    def run
      measure_ruby([SYSTEM_RUBY])
      ruby = Machine.newest_ruby_with_yjit
      return measure_ruby([ruby, '--yjit']) if ruby

      @report.text('No Ruby with YJIT was measured: `scripts/install-rubies conda-4.0` adds one.')
    end

    private

    def measure_ruby(ruby)
      version = Command.run(*ruby, '-e', 'print RUBY_VERSION')
      @report.heading("Allocation loop: Ruby #{version}#{' with YJIT' if ruby.include?('--yjit')}")
      profilers = [NO_PROFILER, *MODES.keys, *PEERS]
      Target.open('allocator.rb', ruby: ruby, count: profilers.size * 2) do |*targets|
        pairs = profilers.zip(targets.each_slice(2)).to_h
        pairs.select! { |profiler, pair| pair.all? { |target| profiler.available_in?(target) } }
        print_table(measure(pairs))
      end
    end

    def measure(pairs)
      pairs.each_value { |pair| Twins.churn(pair, OBJECTS) }
      rounds = Array.new(@rounds) { pairs.map { |profiler, pair| round(profiler, pair) } }
      pairs.keys.zip(rounds.transpose).to_h
    end

    def round(profiler, pair)
      halves = [pair, pair.reverse].map { |order| half(profiler, order) }
      Sample.new(*halves.transpose.map { |times| Statistics.mean(times) })
    end

    # Profiles the first of the pair.
    def half(profiler, pair)
      count = FEWER_OBJECTS.fetch(profiler, OBJECTS)
      profiler.record(pair.first) do
        pair.each { |target| target.ask('churn', WARM_UP_OBJECTS) }
        Twins.churn(pair, count).tap do
          check(profiler, pair.first, count) if profiler.is_a?(Memprof)
        end
      end
    end

    def check(memprof, target, count)
      sites = memprof.report(target).fetch('sites').select do |site|
        site['class'] == 'Object' && site['file'].to_s.end_with?('allocator.rb')
      end
      memprof.check_count("of the loop's objects", sites.sum { |site| site['allocated'] },
                          count + WARM_UP_OBJECTS)
    end

    def print_table(samples)
      added = samples.transform_values { |all| all.map { |sample| sample.on - sample.off } }
      rows = samples.map do |profiler, all|
        quartiles = [0.25, 0.75].map { |fraction| Statistics.quantile(added[profiler], fraction) }
        [profiler.name, format('%.1f', Statistics.median(all.map(&:off))),
         format('%.1f', Statistics.median(added[profiler])), format('%.1f to %.1f', *quartiles),
         *comparison(profiler, added)]
      end
      @report.text("CPU nanoseconds an object, 60 frames deep; medians of #{@rounds} rounds.")
      @report.table(['Profiler', 'Off', 'Added', 'Quartiles', 'Of its peer', 'Limit', 'Result'],
                    rows)
    end

    def comparison(profiler, added)
      mode = MODES[profiler] or return []
      return ['peer not installed'] unless added.key?(mode.peer)

      cost, peer_cost = added.values_at(profiler, mode.peer).map { |all| Statistics.median(all) }
      [@report.fraction(cost, peer_cost), "1/#{mode.loop_divisor} of #{mode.peer.name}",
       @report.verdict(cost * mode.loop_divisor <= peer_cost)]
    end
  end
end
