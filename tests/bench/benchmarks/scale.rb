# frozen_string_literal: true

require 'tempfile'

module Bench
  # Whether memprof's costs keep in step with a heap that grows tenfold while it is attached.
  #
  # Detaching between rounds would forget the heap, so the baseline is a twin process that does the
  # same work unprofiled, and so collects at the same points. What still differs between the two is
  # measured after the detach, and subtracted.
  class Scale
    Result = Struct.new(:objects, :added_ns, :report_seconds, :report_bytes, :keeper_bytes)

    GROWTH = 10
    CHURN = 1_000_000
    # What counts as level: this factor, and this much for noise.
    LEVEL_FACTOR = 1.25
    LEVEL_NOISE_NS = 2

    def initialize(report, quick:)
      @report = report
      @objects = quick ? 100_000 : 1_000_000
      @rounds = quick ? 3 : 21
      @reports = quick ? 1 : 5
    end

    def run
      @report.heading('Large heaps')
      small, large = [@objects, @objects * GROWTH].map { |objects| measure(objects) }
      @report.table(['Live objects', *[small, large].map { |result| @report.with_commas(result.objects) },
                     'Limit', 'Result'],
                    [allocation_row(small.added_ns, large.added_ns),
                     growth_row('Time of `report`', small, large, :report_seconds),
                     growth_row('Peak memory of `report`', small, large, :report_bytes),
                     growth_row('Peak memory of the keeper', small, large, :keeper_bytes)])
    end

    private

    def measure(objects)
      Target.open('allocator.rb', count: 2) do |target, twin|
        attached_ns, *costs = DEFAULT.record(target) do
          [target, twin].each { |process| fill(process, objects) }
          [difference(target, twin), *report_costs(target, objects)]
        end
        Result.new(objects, attached_ns - difference(target, twin), *costs)
      end
    end

    def fill(process, objects)
      process.ask('retain', objects)
      3.times { process.ask('collect') } # Until the objects are old, every GC marks them all.
      process.ask('churn', objects)
    end

    def difference(target, twin)
      Statistics.median(Array.new(@rounds) { Twins.churn([target, twin], CHURN).reduce(:-) })
    end

    def report_costs(target, objects)
      retained = DEFAULT.report(target).fetch('objects').fetch('retained')
      DEFAULT.check_count('retained objects', retained, objects)
      seconds, bytes = Array.new(@reports) { time_report(target) }.transpose
      [Statistics.median(seconds), bytes.max,
       Machine.status_bytes(DEFAULT.keeper_pid(target), 'VmHWM')]
    end

    def time_report(target)
      Tempfile.create('peak') do |file|
        started = Machine.now
        Command.run('time', '--format', '%M', '--output', file.path,
                    DEFAULT.program, 'report', target.pid)
        [Machine.now - started, Integer(File.read(file.path)) * 1024]
      end
    end

    def allocation_row(small, large)
      ['CPU added to an allocation', format('%.1f ns', small), format('%.1f ns', large),
       "#{LEVEL_FACTOR}x + #{LEVEL_NOISE_NS} ns",
       @report.verdict(large <= (small * LEVEL_FACTOR) + LEVEL_NOISE_NS)]
    end

    def growth_row(name, small, large, field)
      values = [small[field], large[field]]
      cells = values.map do |value|
        field == :report_seconds ? format('%.0f ms', value * 1000) : @report.mebibytes(value)
      end
      [name, *cells, "#{GROWTH}x", @report.verdict(values.last <= values.first * GROWTH)]
    end
  end
end
