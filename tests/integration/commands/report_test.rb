require 'yaml'
require_relative '../support/on_request'

class ReportTest < IntegrationTestCase
  include OnRequest

  SAMPLE = File.join(ROOT, 'tests/samples/v1.memprof')
  FORMATS = %w[text yaml json stats html pprof speedscope folded].freeze

  def test_while_attached_after_detach_and_from_a_file
    target = start_recorded
    live = report(target.pid)
    assert_equal [1, 1000], [live['memprof'], widgets(live)]
    assert_equal({ 'pid' => target.pid, 'command' => 'ruby', 'ruby' => RUBY_VERSION, 'state' => 'attached',
                   'ended_by' => nil, 'signal' => nil }, live['process'].except('title'))
    assert_match(/#{SCRIPT}\z/, live['process']['title'])
    target.ask(500)
    saved = memprof!('detach', target.pid).err[/saved in (.*)/, 1]
    target.ask(500)

    ended = report(target.pid)
    assert_equal ['detached', 1500], [ended['process']['state'], widgets(ended)]
    target.finish
    assert_equal [ended] * 3, [report(target.pid), report, report(saved, env: { 'MEMPROF_HOME' => "#{folder}/none" })]
    assert_equal ended, YAML.safe_load(memprof!('report', '--format', 'yaml').out)
  end

  def test_no_argument_means_the_latest_recording
    first = start_recorded
    second = start_recorded
    assert_equal second.pid, report['process']['pid']
    assert_equal first.pid, report(first.pid)['process']['pid']
  end

  def test_the_profile_goes_where_attach_or_detach_says
    target = start_recorded('-o', 'first.memprof', chdir: folder)
    assert_includes memprof!('detach', target.pid).err, "#{folder}/first.memprof"
    memprof!('attach', target.pid)
    target.ask(20)
    memprof!('detach', target.pid, '-o', "#{folder}/second.memprof")
    assert_equal [1000, 20, 20], ["#{folder}/first.memprof", "#{folder}/second.memprof", target.pid].map { widgets(report(_1)) }
    assert_empty Dir.glob("#{state_folder}/*.memprof")
  end

  def test_groupings_and_top
    memprof!('detach', start_recorded.pid)
    total = report['objects']['allocated']
    rows = ->(by, list, *more) { report('--by', by, *more)[list].map { _1.values_at(by, 'allocated') } }
    assert_equal [['Widget', 1000], ['Gadget', 500]], rows.call('class', 'classes', '--top', 2)
    # From 3.3 on, Integer#times is written in Ruby, and its two call caches are objects.
    caches = Rubies::DEBIAN.series < 303 ? 0 : 2
    assert_equal [[File.join(TARGETS, SCRIPT), total - caches], *([['<internal:numeric>', caches]] if caches > 0)], rows.call('file', 'files')
    assert_equal [['(app)', total - caches], *([['(stdlib)', caches]] if caches > 0)], rows.call('gem', 'gems')

    top = report('--top', 1)
    assert_equal [1, total], [top['sites'].size, top['objects']['allocated']]
    text = memprof!('report', '--top', 1).out
    assert_match(/^ *39.\d KiB +1,000 +39.1 KiB .* Widget +\S*#{SCRIPT}:#{line_of(SCRIPT, :widgets)}$/, text)
    assert_match(/^\d+ more rows left out/, text)
  end

  def test_output_to_a_file
    path = File.join(folder, 'report.txt')
    assert_empty memprof!('report', SAMPLE, '-o', path).out
    assert_equal [memprof!('report', SAMPLE).out, 0o600], [File.read(path), File.stat(path).mode & 0o777]
    assert_equal File.read(path), memprof!('report', SAMPLE, '-o', '-').out
  end

  def test_a_profile_from_a_pipe
    assert_equal report(SAMPLE), report('/dev/stdin', stdin_data: File.binread(SAMPLE), binmode: true)
  end

  def test_a_report_never_overwrites_a_profile
    FileUtils.cp(SAMPLE, path = File.join(folder, 'copy.memprof'))
    assert_fails 'is a saved profile', 'report', path, '-o', path
    assert FileUtils.identical?(SAMPLE, path)
  end

  def test_a_full_disk
    commands = [%w[--help], %w[list], %w[list --format json], ['diff', SAMPLE, SAMPLE], *FORMATS.map { ['report', SAMPLE, '--format', _1] }]
    commands.each do |command|
      assert_fails(/cannot write.*No space left/, *command, through: ['sh', '-c', 'exec "$@" >/dev/full', 'sh'])
    end
    FORMATS.each { assert_fails(/cannot write.*No space left/, 'report', SAMPLE, '--format', _1, '-o', '/dev/full') }
  end

  def test_a_closed_pipe_ends_it_quietly
    FORMATS.product(%w[default ignore]).each do |format, handling|
      IO.pipe do |reader, writer|
        reader.close
        pid = spawn(sanitizer_options, 'env', "--#{handling}-signal=PIPE", MEMPROF, 'report', SAMPLE, '--format', format,
                    out: writer, err: "#{folder}/errors")
        status = Timeout.timeout(Target::TIMEOUT) { Process.wait2(pid).last }
        assert_equal handling == 'ignore' ? [1, nil] : [nil, Signal.list['PIPE']], [status.exitstatus, status.termsig]
        assert_empty File.readlines("#{folder}/errors").grep_v(/warning/)
      end
    end
  end
end
