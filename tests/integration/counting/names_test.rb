require 'yaml'
require_relative '../support/counting'

class NamesTest < IntegrationTestCase
  include Counting

  WITHOUT_LAYOUT = { 'MEMPROF_FAULT' => 'wrong-context-layout' }.freeze
  COMPACTING = (Rubies::EACH_BUILD | Rubies::OLDEST_AND_NEWEST).select { _1.series >= 207 && !_1.bare }

  on_rubies('reused_addresses') { |ruby| check_reuse(ruby: ruby) }
  on_rubies 'reused_addresses_through_the_api', Rubies::OLDEST_AND_NEWEST do |ruby|
    check_reuse(ruby: ruby, env: WITHOUT_LAYOUT, api_only: true)
  end

  on_rubies('gc_compact', COMPACTING) { |ruby| check_compaction('compact', ruby: ruby) }
  on_rubies('verify_compaction_references', COMPACTING & Rubies::GENERATIONS) { |ruby| check_compaction('verify', ruby: ruby) }
  on_rubies('auto_compact', (COMPACTING & Rubies::GENERATIONS).select { _1.series >= 300 }) { |ruby| check_compaction('auto', ruby: ruby) }
  on_rubies 'compaction_through_the_api', COMPACTING & Rubies::OLDEST_AND_NEWEST do |ruby|
    check_compaction('verify', ruby: ruby, env: WITHOUT_LAYOUT, api_only: true)
  end

  on_rubies 'anonymous_singleton_and_late_named_classes', Rubies::EACH_BUILD do |ruby|
    script = 'counting/classes.rb'
    report = record(script, ruby: ruby)
    expected = {
      nested: { 'Outer::Inner' => 11 }, struct: { '(anonymous < Struct)' => 12 },
      grandchild: { '(anonymous < Outer::Inner)' => 13 }, in_anonymous: { '(anonymous < Outer::Inner)' => 14 },
      derived: { 'String' => 15 }, dup: { 'String' => 16 }, singleton: { 'Outer::Inner' => 17 },
      basic: { 'BasicObject' => 18 }, named_later: { '(anonymous < Object)' => 2000, 'Late' => 3000 }
    }
    assert_sites expected, report, script
    assert_empty report['sites'].map { _1['class'] }.grep(/#<|unknown/)
  end

  on_rubies 'no_application_method_is_called', Rubies::GENERATIONS do |ruby|
    script = 'counting/watched.rb'
    report = record(script, ruby: ruby, attach: %w[--stacks all])
    assert_sites({ touchy: { 'Touchy' => 1500, '(anonymous < Touchy)' => 1500 } }, report, script)
  end

  LOOKALIKES = ['null', '~', 'true', '123', '1e3', '0x1f', '2026-01-31', ':symbol', '- a: [b', '*a &b !c', ' # ', '<<',
                %q("'\\), "two\nlines\r\t", "\e[2J\a\x7f", "\u0085\u2028\u202e\ufeff", "\u{1f48e}", 'x' * 3000].freeze
  NOT_UTF8 = { "\xff\xfe" => '\xFF\xFE', "cut\xe2\x82" => 'cut\xE2\x82', "\xed\xa0\x80" => '\xED\xA0\x80',
               "\xc0\x80" => '\xC0\x80' }.freeze

  def test_any_bytes_in_a_path_or_a_name
    script = 'counting/odd_names.rb'
    ascii = (1..127).map(&:chr).join
    json = record(script, *[*LOOKALIKES, ascii, *NOT_UTF8.keys].map { _1.unpack1('H*') }, attach: %w[--stacks all])
    files = json['sites'].select { _1.values_at('class', 'allocated') == ['Object', 5] }.map { _1['file'] }
    assert_equal [*LOOKALIKES, ascii, *NOT_UTF8.values].sort, files.sort
    assert_equal ["Caf\u00e9", 'Caf\xE9', "Csi\u009b\u202e", 'NULL', 'Yes'].to_h { [_1, 7] },
                 classes_at(json, script, :classes)

    %w[site class file gem app stack entry require].each do |by|
      assert_equal report('--by', by), YAML.safe_load(memprof!('report', '--by', by, '--format', 'yaml').out)
      assert_printable memprof!('report', '--by', by, '--top', 1000).out
    end
    assert_printable memprof!('report', '--format', 'stats').out
  end

  private

  def assert_printable(text)
    assert_predicate text.force_encoding('UTF-8'), :valid_encoding?
    refute_match(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/, text.delete("\n"))
  end

  # [file, line, count] for each place in evaluated code that made plain objects.
  def evaluated_objects(report)
    rows = report['sites'].select { _1['class'] == 'Object' && !_1['file'].start_with?('/') }
    rows.map { _1.values_at('file', 'line', 'allocated') }
  end

  def check_reuse(**options)
    script = 'counting/reuse.rb'
    report = record(script, **options)
    assert_same_set (1..600).map { ["Brief#{_1}", _1] }, classes_at(report, script, :shared)
    assert_same_set (1..600).map { ["brief#{_1}.rb", _1 + 1, _1] }, evaluated_objects(report)
  end

  def check_compaction(method, ruby:, **options)
    script = 'counting/compaction.rb'
    report = record(script, method, ruby: ruby, counts_moves: ruby.series == 207 || ruby.series >= 304, **options)
    uses = { 'Doomed' => 1, 'Survivor' => 4 }.flat_map { |prefix, times| (0...300).map { ["#{prefix}#{_1}", _1, times] } }
    assert_same_set uses.map { |name, _, times| [name, 3 * times] }, classes_at(report, script, :shared)
    assert_same_set uses.map { |name, number, times| ["#{name}.rb", number + 1, 2 * times] }, evaluated_objects(report)
  end
end
