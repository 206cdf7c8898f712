# frozen_string_literal: true

require 'json'
require 'tempfile'

module Bench
  # What a snapshot costs the target, and how long `leaks` and `heap` work, beside ObjectSpace.dump_all.
  #
  # The time of `leaks` is that of the whole command less its wait. The target leaks 1% of its
  # heap during the wait, so the time includes the further snapshot that confirms a leak.
  class Snapshot
    Result = Struct.new(:objects, :dump_all, :pause, :heap_seconds, :seconds, :bytes)

    GROWTH = 10
    PAUSE_DIVISOR = 50
    # What counts as linear: the larger heap has GROWTH times the objects, and misses more caches.
    LINEAR_FACTOR = 1.25

    def initialize(report, quick:)
      @report = report
      @objects = quick ? 100_000 : 1_000_000
      @rounds = quick ? 1 : 3
    end

    def run
      @report.heading('Snapshots')
      small, large = [@objects, @objects * GROWTH].map { |objects| measure(objects) }
      @report.text("Medians of #{@rounds} rounds.")
      @report.table(['Live objects', '`dump_all`', "Target's pause", "Of `dump_all`'s", "Limit 1/#{PAUSE_DIVISOR}",
                     'Whole `leaks`', 'Of two `dump_all`', 'Limit 1x', 'Peak memory'],
                    [small, large].map { |result| row(result) })
      @report.table(['Live objects', 'Whole `heap`', 'Of one `dump_all`', 'Limit 1x'],
                    [small, large].map { |result| heap_row(result) })
      @report.table(["With #{GROWTH} times the objects", 'Growth', 'Limit', 'Result'],
                    [growth_row('Time of `heap`', small.heap_seconds, large.heap_seconds),
                     growth_row('Time of `leaks`', small.seconds, large.seconds),
                     growth_row('Peak memory of `leaks`', small.bytes, large.bytes)])
      measure_chain(@objects * 5)
    end

    private

    def measure(objects)
      Target.open('heap.rb') do |target|
        target.ask('fill', objects)
        rounds = Array.new(@rounds) do
          [Float(target.ask('dump_all')), pause(target), time_heap(target, 'ORDERS', objects),
           *time_leaks(target, 'LEAKED', objects / 100, 'leak')]
        end
        Result.new(objects, *rounds.transpose.map { |values| Statistics.median(values) })
      end
    end

    # As the target itself sees it.
    def pause(target)
      target.ask('watch_clock')
      Command.run(DEFAULT.program, 'why', target.pid, 'Link')
      Float(target.ask('stop'))
    end

    def time_heap(target, holder, objects)
      started = Machine.now
      output = Command.run(DEFAULT.program, 'heap', target.pid, '--format', 'json')
      seconds = Machine.now - started
      found = JSON.parse(output)['holders'].first.values_at('holder', 'objects')
      raise Error, "heap found #{found}, not #{objects} objects in #{holder}" if found[0] != holder || found[1] < objects

      seconds
    end

    def time_leaks(target, holder, objects, verb)
      Tempfile.create('peak') do |file|
        started = Machine.now
        command = ['time', '--format', '%M', '--output', file.path, DEFAULT.program, 'leaks', target.pid,
                   '--format', 'json']
        output = Open3.popen3(*command.map(&:to_s)) do |_, out, errors, timer|
          errors.gets or raise Error, 'leaks ended at once'
          waiting_since = Machine.now
          target.ask(verb, objects)
          Process.kill(:INT, Integer(File.read("/proc/#{timer.pid}/task/#{timer.pid}/children")))
          started += Machine.now - waiting_since
          out.read
        end
        seconds = Machine.now - started
        check(output, holder, objects)
        [seconds, Integer(File.readlines(file.path).last) * 1024]
      end
    end

    def check(output, holder, objects)
      found = output.empty? ? [] : JSON.parse(output)['growing'].map { |row| row.values_at('holder', 'objects') }
      raise Error, "leaks found #{found}, not #{objects} objects in #{holder}" unless found == [[holder, objects]]
    end

    def measure_chain(links)
      Target.open('heap.rb') do |target|
        target.ask('chain', links)
        seconds, bytes = time_leaks(target, '$chain', links / 100, 'chain')
        @report.text(format('A linked list %<links>s deep: `leaks` takes %<seconds>.1f s and %<memory>s, ' \
                            '`heap` %<heap>.1f s, and `dump_all` %<theirs>.1f s.',
                            links: @report.with_commas(links), seconds:, memory: @report.mebibytes(bytes),
                            heap: time_heap(target, '$chain', links), theirs: Float(target.ask('dump_all'))))
      end
    end

    def row(result)
      [@report.with_commas(result.objects), format('%.2f s', result.dump_all), format('%.1f ms', result.pause * 1000),
       @report.fraction(result.pause, result.dump_all), @report.verdict(result.pause * PAUSE_DIVISOR <= result.dump_all),
       format('%.2f s', result.seconds), format('%.2fx', result.seconds / (2 * result.dump_all)),
       @report.verdict(result.seconds < 2 * result.dump_all), @report.mebibytes(result.bytes)]
    end

    def heap_row(result)
      [@report.with_commas(result.objects), format('%.2f s', result.heap_seconds),
       format('%.2fx', result.heap_seconds / result.dump_all), @report.verdict(result.heap_seconds < result.dump_all)]
    end

    def growth_row(name, small, large)
      limit = GROWTH * LINEAR_FACTOR
      [name, format('%.1fx', large.fdiv(small)), "#{limit}x", @report.verdict(large <= small * limit)]
    end
  end
end
