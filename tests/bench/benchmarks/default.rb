# frozen_string_literal: true

module Bench
  # What the default recording costs real programs: Redmine just after an attach and once warm, and
  # a program of library code on the newest Ruby with YJIT, which Debian's Redmine cannot run on.
  class Default
    MODES = { DEFAULT => Bench::MODES.fetch(DEFAULT).dup.tap { |mode| mode.peer = nil },
              WARM => Mode.new(nil, nil, 1.05, 1.02) }.freeze

    def initialize(report, quick:)
      @report = report
      @quick = quick
      @rounds, @jobs, @warm_up = quick ? [2, 10, 10] : [8, 40, 100]
    end

    def run
      RedmineCpu.new(@report, quick: @quick, modes: MODES).run
      ruby = Machine.newest_ruby_with_yjit
      return measure(ruby) if ruby

      @report.text('No Ruby with YJIT was measured: `scripts/install-rubies conda-4.0` adds one.')
    end

    private

    def measure(ruby)
      @report.heading("Documents: Ruby #{Command.run(ruby, '-e', 'print RUBY_VERSION')} with YJIT")
      Target.open('documents.rb', ruby: [ruby, '--yjit'], count: 2) do |*pair|
        milliseconds = take_turns(pair, @warm_up).first / @warm_up / 1e6
        @report.text(format('A job takes %.1f ms of CPU with no profiler.', milliseconds))
        @report.table(['Profiler', 'CPU', '95% interval'], [NO_PROFILER, DEFAULT].map { |profiler| row(profiler, pair) })
      end
    end

    def row(profiler, pair)
      rounds = Array.new(@rounds) do
        Statistics.geometric_mean([pair, pair.reverse].map { |order| half(profiler, order) })
      end
      ratio = Statistics.ratio(rounds)
      [profiler.name, format('%.3fx', ratio.value), format('%.3f to %.3f', ratio.low, ratio.high)]
    end

    # Profiles the first of the pair, from the moment of the attach.
    def half(profiler, pair)
      pair.each { |target| target.ask('collect') }
      profiler.record(pair.first) { take_turns(pair, @jobs).reduce(:/) }
    end

    # The CPU nanoseconds that each of the pair needs for the jobs.
    def take_turns(pair, jobs)
      turns = Array.new(jobs) { |turn| pair.rotate(turn).map { |target| Float(target.ask('job')) }.rotate(turn) }
      turns.transpose.map(&:sum)
    end
  end
end
